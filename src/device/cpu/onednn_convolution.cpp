// Activations stay channels-last between operations; weights are laid out for each primitive as it
// runs.
#include "onednn_convolution.hpp"

#include <optional>
#include <utility>

#include "onednn.hpp"
#include "parallel.hpp"

namespace voxtrain::cpu {
namespace {

using Description = dnnl::memory::desc;
using Type = dnnl::memory::data_type;
using Format = dnnl::memory::format_tag;

dnnl::memory::dims dims_of(const Extent& extent) { return {extent[0], extent[1], extent[2]}; }

/// A filter of several groups has an axis for them.
dnnl::memory::dims dims_of(const Tensor& tensor, int groups) {
  dnnl::memory::dims dims{tensor.batch / groups, tensor.channels, tensor.extent[0],
                          tensor.extent[1], tensor.extent[2]};
  if (groups > 1) dims.insert(dims.begin(), groups);
  return dims;
}

Description describe(const Tensor& activation, Type type) {
  return {dims_of(activation, 1), type, Format::ndhwc};
}

Description describe_filter(const Convolution& op, Type type) {
  return {dims_of(op.weights, op.groups), type, Format::any};
}

Type stored_type(const Tensor& tensor) {
  return tensor.type == DType::bf16 ? Type::bf16 : Type::f32;
}

/// Of a tensor where it lies. Half of a filter has the pitch of the whole.
Description describe_stored(const Tensor& tensor, int groups) {
  const std::int64_t voxel = tensor.pitch;
  const std::int64_t row = tensor.extent[2] * voxel;
  dnnl::memory::dims steps{tensor.voxels() * voxel, 1, tensor.extent[1] * row, row, voxel};
  if (groups > 1) steps.insert(steps.begin(), tensor.elements() / groups);
  return {dims_of(tensor, groups), stored_type(tensor), steps};
}

dnnl::primitive_attr attributes_for(bool accumulate) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  dnnl::post_ops afterwards;
  if (accumulate) afterwards.append_sum();
  attributes.set_post_ops(afterwards);
  return attributes;
}

template <class From, class To, bool accumulate>
void convert_values(const void* source, void* target, std::int64_t count) {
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
  Pipeline(OnednnStream stream, const dnnl::primitive_desc& description)
      : primitive_(description), stream_(std::move(stream)) {
    bind(DNNL_ARG_SCRATCHPAD, scratch(description.scratchpad_desc()));
  }

  void read_activation(int argument, const Tensor& tensor, const Description& wanted) {
    Operand operand = stored(tensor);
    if (operand.type() != wanted.get_data_type()) {
      const Operand wide = scratch(wanted);
      before_.push_back(elementwise(convert_values<Bf16, float, false>, operand, wide, tensor));
      operand = wide;
    }
    bind(argument, operand);
  }

  void write_activation(int argument, const Tensor& tensor, const Description& produced,
                        bool accumulate) {
    const Operand target = stored(tensor);
    if (!accumulate && produced.get_data_type() == target.type()) return bind(argument, target);
    const Operand result = scratch(produced);
    bind(argument, result);
    Converter converter = convert_values<float, float, true>;
    if (result.type() == Type::bf16) {
      converter = convert_values<Bf16, Bf16, true>;
    } else if (target.type() == Type::bf16) {
      converter =
          accumulate ? convert_values<float, Bf16, true> : convert_values<float, Bf16, false>;
    }
    after_.push_back(elementwise(converter, result, target, tensor));
  }

  void read_weights(const Convolution& op, const Description& wanted, bool frozen = false) {
    const Operand laid_out = frozen ? Operand{.memory = {wanted, engine()}} : scratch(wanted);
    (frozen ? once_ : before_).push_back(reorder(stored(op.weights, op.groups), laid_out, false));
    kept_bytes_ += frozen ? wanted.get_size() : 0;
    bind(DNNL_ARG_WEIGHTS, laid_out);
  }

  void add_to_weights(const Convolution& op, const Description& produced) {
    const Operand laid_out = scratch(produced);
    bind(DNNL_ARG_DIFF_WEIGHTS, laid_out);
    after_.push_back(reorder(laid_out, stored(op.weights, op.groups), true));
  }

  Kernel finish() && {
    Kernel kernel{.workspace_bytes = workspace_.bytes(), .kept_bytes = kept_bytes_};
    kernel.run = [pipeline = std::move(*this)](const Memory& memory) mutable {
      pipeline.run(memory);
    };
    return kernel;
  }

 private:
  using Stage = std::function<void(OnednnStream&)>;
  using Converter = void (*)(const void*, void*, std::int64_t);

  /// One of the graph's tensors, or a part of the workspace.
  struct Operand {
    dnnl::memory memory;
    std::optional<Tensor> tensor;
    WorkspaceLayout::Part<std::byte> part;

    [[nodiscard]] Type type() const { return memory.get_desc().get_data_type(); }
  };

  Operand stored(const Tensor& tensor, int groups = 1) {
    return operands_.emplace_back(Operand{
        .memory = {describe_stored(tensor, groups), engine(), DNNL_MEMORY_NONE}, .tensor = tensor});
  }

  Operand scratch(const Description& description) {
    return operands_.emplace_back(
        Operand{.memory = {description, engine(), DNNL_MEMORY_NONE},
                .part = workspace_.reserve<std::byte>(description.get_size())});
  }

  void bind(int argument, const Operand& operand) { arguments_.emplace(argument, operand.memory); }

  Stage reorder(const Operand& from, const Operand& to, bool accumulate) {
    const dnnl::reorder::primitive_desc description(from.memory, to.memory,
                                                    attributes_for(accumulate));
    const std::unordered_map<int, dnnl::memory> arguments{
        {DNNL_ARG_FROM, from.memory},
        {DNNL_ARG_TO, to.memory},
        {DNNL_ARG_SCRATCHPAD, scratch(description.scratchpad_desc()).memory}};
    return [arguments, primitive = dnnl::reorder(description)](OnednnStream& stream) {
      stream.run(primitive, arguments);
    };
  }

  static Stage elementwise(Converter converter, const Operand& from, const Operand& to,
                           const Tensor& tensor) {
    return [converter, source = from.memory, target = to.memory,
            count = tensor.elements()](OnednnStream& /*stream*/) {
      converter(source.get_data_handle(), target.get_data_handle(), count);
    };
  }

  void run(const Memory& memory) {
    for (const Operand& operand : operands_) {
      operand.memory.set_data_handle(operand.tensor ? memory.at(*operand.tensor)
                                                    : operand.part.in(memory));
    }
    for (const Stage& stage : std::exchange(once_, {})) stage(stream_);
    for (const Stage& stage : before_) stage(stream_);
    stream_.run(primitive_, arguments_);
    for (const Stage& stage : after_) stage(stream_);
  }

  dnnl::primitive primitive_;
  OnednnStream stream_;
  WorkspaceLayout workspace_;
  std::size_t kept_bytes_ = 0;
  std::vector<Operand> operands_;
  std::unordered_map<int, dnnl::memory> arguments_;
  std::vector<Stage> once_;
  std::vector<Stage> before_;
  std::vector<Stage> after_;
};

/// The most threads that a primitive keeps busy. Each part of a weight gradient may have a whole
/// copy of the filter to sum into.
constexpr int parts = 32;
constexpr int weight_gradient_parts = 16;

/// A convolution of one input in oneDNN's terms.
struct Problem {
  explicit Problem(const Convolution& op)
      : type(multiplies_bf16(op) ? Type::bf16 : Type::f32),
        input(describe(op.input, type)),
        weights(describe_filter(op, type)),
        output(describe(op.output, type)),
        stride(dims_of(op.stride)),
        gaps{op.dilation[0] - 1, op.dilation[1] - 1, op.dilation[2] - 1},
        padding(dims_of(op.padding)) {}

  [[nodiscard]] dnnl::convolution_forward::primitive_desc forward(bool accumulate = false) const {
    return {engine(),
            dnnl::prop_kind::forward_training,
            algorithm,
            input,
            weights,
            output,
            stride,
            gaps,
            padding,
            padding,
            attributes_for(accumulate)};
  }

  static constexpr dnnl::algorithm algorithm = dnnl::algorithm::convolution_direct;
  Type type;
  Description input;
  Description weights;
  Description output;
  dnnl::memory::dims stride;
  dnnl::memory::dims gaps;  ///< between taps
  dnnl::memory::dims padding;
};

Pipeline pipeline_for(const ConvForward& op) {
  const OnednnStream stream(parts);
  const Problem problem(op);
  const bool adds_itself = op.accumulate && problem.type == stored_type(op.output);
  const auto description = problem.forward(adds_itself);
  Pipeline pipeline(stream, description);
  pipeline.read_activation(DNNL_ARG_SRC, op.input, problem.input);
  pipeline.read_weights(op, description.weights_desc(), op.frozen);
  pipeline.write_activation(DNNL_ARG_DST, op.output, problem.output, op.accumulate && !adds_itself);
  return pipeline;
}

Pipeline pipeline_for(const ConvDataGradient& op) {
  // With a stride, each part takes scratch of about the tensor's size. No sum is split among them.
  const OnednnStream stream(voxels(op.stride) > 1 ? std::min(thread_count(), parts) : parts);
  const Problem problem(op);
  const dnnl::convolution_backward_data::primitive_desc description(
      engine(), Problem::algorithm, problem.input, problem.weights, problem.output, problem.stride,
      problem.gaps, problem.padding, problem.padding, problem.forward(), attributes_for(false));
  Pipeline pipeline(stream, description);
  pipeline.read_activation(DNNL_ARG_DIFF_DST, op.output, problem.output);
  pipeline.read_weights(op, description.weights_desc());
  pipeline.write_activation(DNNL_ARG_DIFF_SRC, op.input, problem.input, op.accumulate);
  return pipeline;
}

Pipeline pipeline_for(const ConvWeightGradient& op) {
  const OnednnStream stream(weight_gradient_parts);
  const Problem problem(op);
  const dnnl::convolution_backward_weights::primitive_desc description(
      engine(), Problem::algorithm, problem.input, describe_filter(op, Type::f32), problem.output,
      problem.stride, problem.gaps, problem.padding, problem.padding, problem.forward(),
      attributes_for(false));
  Pipeline pipeline(stream, description);
  pipeline.read_activation(DNNL_ARG_SRC, op.input, problem.input);
  pipeline.read_activation(DNNL_ARG_DIFF_DST, op.output, problem.output);
  pipeline.add_to_weights(op, description.diff_weights_desc());
  return pipeline;
}

template <class Conv>
Kernel input_by_input(const Conv& op) {
  std::vector<Kernel> kernels;
  for (const Conv& part : with_one_input_each(op)) kernels.push_back(pipeline_for(part).finish());
  return in_turn(std::move(kernels));
}

}  // namespace

bool multiplies_bf16(const Convolution& op) {
  return op.input.type == DType::bf16 && has_bf16_instructions();
}

Kernel onednn_kernel(const ConvForward& op) { return input_by_input(op); }
Kernel onednn_kernel(const ConvDataGradient& op) { return input_by_input(op); }
Kernel onednn_kernel(const ConvWeightGradient& op) { return input_by_input(op); }

}  // namespace voxtrain::cpu
