// Convolutions, through oneDNN wherever no kernel of ours is quicker. Activations stay
// channels-last between operations; weights are laid out for each primitive as it runs.
#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>

#include "kernels.hpp"
#include "panels.hpp"
#include "parallel.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/device/cpu/cpu_device.hpp"
#include "weight_gradient.hpp"
#include "winograd.hpp"

namespace voxtrain::cpu {
namespace {

using Description = dnnl::memory::desc;
using Type = dnnl::memory::data_type;
using Format = dnnl::memory::format_tag;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

dnnl::memory::dims dims_of(const Extent& extent) { return {extent[0], extent[1], extent[2]}; }

Description describe(const Tensor& tensor, Type type, Format format = Format::ndhwc) {
  return {{tensor.batch, tensor.channels, tensor.extent[0], tensor.extent[1], tensor.extent[2]},
          type,
          format};
}

Type stored_type(const Tensor& tensor) {
  return tensor.type == DType::bf16 ? Type::bf16 : Type::f32;
}

template <class From, class To, bool accumulate>
void convert(const void* source, void* target, std::int64_t count) {
  parallel_blocks(count, block_elements, [=](std::int64_t first, std::int64_t last) {
    const From* from = static_cast<const From*>(source);
    To* to = static_cast<To*>(target);
    for (std::int64_t i = first; i < last; ++i)
      to[i] = narrow<To>(accumulate ? widen(from[i]) + widen(to[i]) : widen(from[i]));
  });
}

/// A oneDNN primitive, with the conversions that bring its operands to and from the form it wants.
class Pipeline {
 public:
  explicit Pipeline(const dnnl::primitive_desc& description) : primitive_(description) {
    bind(DNNL_ARG_SCRATCHPAD, scratch(description.scratchpad_desc()));
  }

  void read(int argument, const Tensor& tensor, const Description& wanted) {
    Operand operand = stored(tensor);
    if (operand.type() == Type::bf16 && wanted.get_data_type() == Type::f32) {
      const Operand wide = scratch(describe(tensor, Type::f32));
      before_.push_back(elementwise(convert<Bf16, float, false>, operand, wide, tensor));
      operand = wide;
    }
    if (operand.memory.get_desc() != wanted) {
      const Operand laid_out = scratch(wanted);
      before_.push_back(reorder(operand, laid_out));
      operand = laid_out;
    }
    bind(argument, operand);
  }

  void write(int argument, const Tensor& tensor, const Description& produced, bool accumulate) {
    const Operand target = stored(tensor);
    const Description plain = describe(tensor, produced.get_data_type());
    const bool converts = accumulate || produced.get_data_type() != target.type();
    const Operand result = converts ? scratch(plain) : target;
    if (produced == plain) {
      bind(argument, result);
    } else {
      const Operand laid_out = scratch(produced);
      bind(argument, laid_out);
      after_.push_back(reorder(laid_out, result));
    }
    if (!converts) return;
    Converter converter = convert<float, float, true>;
    if (result.type() == Type::bf16) {
      converter = convert<Bf16, Bf16, true>;
    } else if (target.type() == Type::bf16) {
      converter = accumulate ? convert<float, Bf16, true> : convert<float, Bf16, false>;
    }
    after_.push_back(elementwise(converter, result, target, tensor));
  }

  Kernel finish() && {
    const std::size_t bytes = workspace_.bytes();
    return {bytes,
            [pipeline = std::move(*this)](const Memory& memory) mutable { pipeline.run(memory); }};
  }

 private:
  using Stage = std::function<void(dnnl::stream&)>;
  using Converter = void (*)(const void*, void*, std::int64_t);

  /// One of the graph's tensors, or a part of the workspace.
  struct Operand {
    dnnl::memory memory;
    std::optional<Tensor> tensor;
    WorkspaceLayout::Part<std::byte> part;

    [[nodiscard]] Type type() const { return memory.get_desc().get_data_type(); }
  };

  Operand stored(const Tensor& tensor) {
    return operands_.emplace_back(
        Operand{.memory = {describe(tensor, stored_type(tensor)), engine(), DNNL_MEMORY_NONE},
                .tensor = tensor});
  }

  Operand scratch(const Description& description) {
    return operands_.emplace_back(
        Operand{.memory = {description, engine(), DNNL_MEMORY_NONE},
                .part = workspace_.reserve<std::byte>(description.get_size())});
  }

  void bind(int argument, const Operand& operand) { arguments_.emplace(argument, operand.memory); }

  static Stage reorder(const Operand& from, const Operand& to) {
    const std::unordered_map<int, dnnl::memory> arguments{{DNNL_ARG_FROM, from.memory},
                                                          {DNNL_ARG_TO, to.memory}};
    return [arguments, primitive = dnnl::reorder(from.memory, to.memory)](dnnl::stream& stream) {
      primitive.execute(stream, arguments);
    };
  }

  static Stage elementwise(Converter converter, const Operand& from, const Operand& to,
                           const Tensor& tensor) {
    return [converter, source = from.memory, target = to.memory,
            count = tensor.elements()](dnnl::stream& stream) {
      stream.wait();
      converter(source.get_data_handle(), target.get_data_handle(), count);
    };
  }

  void run(const Memory& memory) {
    for (const Operand& operand : operands_) {
      operand.memory.set_data_handle(operand.tensor ? memory.at(*operand.tensor)
                                                    : operand.part.in(memory));
    }
    for (const Stage& stage : before_) stage(stream_);
    primitive_.execute(stream_, arguments_);
    for (const Stage& stage : after_) stage(stream_);
    stream_.wait();
  }

  dnnl::primitive primitive_;
  dnnl::stream stream_{engine()};
  WorkspaceLayout workspace_;
  std::vector<Operand> operands_;
  std::unordered_map<int, dnnl::memory> arguments_;
  std::vector<Stage> before_;
  std::vector<Stage> after_;
};

/// Without bf16 instructions, bf16 activations are widened on their way in and rounded on their way
/// out.
Type arithmetic_type(const Convolution& op) {
  return has_bf16_instructions() ? stored_type(op.input) : Type::f32;
}

bool has_instructions(dnnl::cpu_isa isa) {
  const auto needed = static_cast<unsigned>(isa);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

bool takes_winograd(const Convolution& op) {
  if (widest_vectors() == Vectors::baseline) return false;
  if (arithmetic_type(op) == Type::f32) return winograd::speed_up(op) > 1;
  // AVX-512 multiplies bf16 at most twice as fast as fp32. Nothing here keeps up with AMX.
  return !has_instructions(dnnl::cpu_isa::avx512_core_amx) && winograd::speed_up(op) > 3;
}

bool takes_direct_weight_gradient(const Convolution& op) {
  return widest_vectors() == Vectors::avx2 && op.input.channels % panel == 0 &&
         op.output.channels >= panel;
}

/// A convolution in oneDNN's terms.
struct Problem {
  explicit Problem(const Convolution& op)
      : type(arithmetic_type(op)),
        input(describe(op.input, type)),
        weights(describe(op.weights, type, Format::any)),
        output(describe(op.output, type)),
        stride(dims_of(op.stride)),
        padding(dims_of(op.padding)) {
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  }

  [[nodiscard]] dnnl::convolution_forward::primitive_desc forward() const {
    return {engine(),  dnnl::prop_kind::forward_training,
            algorithm, input,
            weights,   output,
            stride,    padding,
            padding,   attributes};
  }

  static constexpr dnnl::algorithm algorithm = dnnl::algorithm::convolution_direct;
  Type type;
  Description input;
  Description weights;
  Description output;
  dnnl::memory::dims stride;
  dnnl::memory::dims padding;
  dnnl::primitive_attr attributes;
};

}  // namespace

bool has_bf16_instructions() { return has_instructions(dnnl::cpu_isa::avx512_core_bf16); }

Kernel make_kernel(const ConvForward& op) {
  if (takes_winograd(op)) return winograd::make_kernel(op);
  const auto description = Problem(op).forward();
  Pipeline pipeline(description);
  pipeline.read(DNNL_ARG_SRC, op.input, description.src_desc());
  pipeline.read(DNNL_ARG_WEIGHTS, op.weights, description.weights_desc());
  pipeline.write(DNNL_ARG_DST, op.output, description.dst_desc(), op.accumulate);
  return std::move(pipeline).finish();
}

Kernel make_kernel(const ConvDataGradient& op) {
  if (takes_winograd(op)) return winograd::make_kernel(op);
  const Problem problem(op);
  const dnnl::convolution_backward_data::primitive_desc description(
      engine(), Problem::algorithm, problem.input, problem.weights, problem.output, problem.stride,
      problem.padding, problem.padding, problem.forward(), problem.attributes);
  Pipeline pipeline(description);
  pipeline.read(DNNL_ARG_DIFF_DST, op.output, description.diff_dst_desc());
  pipeline.read(DNNL_ARG_WEIGHTS, op.weights, description.weights_desc());
  pipeline.write(DNNL_ARG_DIFF_SRC, op.input, description.diff_src_desc(), op.accumulate);
  return std::move(pipeline).finish();
}

Kernel make_kernel(const ConvWeightGradient& op) {
  if (takes_winograd(op)) return winograd::make_kernel(op);
  if (takes_direct_weight_gradient(op)) return direct_weight_gradient(op);
  const Problem problem(op);
  const dnnl::convolution_backward_weights::primitive_desc description(
      engine(), Problem::algorithm, problem.input, describe(op.weights, Type::f32, Format::any),
      problem.output, problem.stride, problem.padding, problem.padding, problem.forward(),
      problem.attributes);
  Pipeline pipeline(description);
  pipeline.read(DNNL_ARG_SRC, op.input, description.src_desc());
  pipeline.read(DNNL_ARG_DIFF_DST, op.output, description.diff_dst_desc());
  pipeline.write(DNNL_ARG_DIFF_WEIGHTS, op.weights, description.diff_weights_desc(), true);
  return std::move(pipeline).finish();
}

}  // namespace voxtrain::cpu

std::string voxtrain::onednn_version() {
  const dnnl::version_t& version = *dnnl::version();
  return concat(version.major, '.', version.minor, '.', version.patch);
}
