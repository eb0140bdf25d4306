#include "full_size.hpp"

#include <cmath>

#include "voxtrain/base/random.hpp"

namespace voxtrain::testing {
namespace {

/// Every operand repeats one run of noise from a start of its own, so that none has to be held on
/// the host. Its length is prime, and so unrelated to any step through a tensor.
constexpr std::int64_t period = 1'000'003;

float noise_at(const Tensor& tensor, std::int64_t element) {
  static const std::vector<Bf16> noise = [] {
    std::vector<Bf16> values(period);
    Random random(1);
    for (Bf16& value : values) value = narrow<Bf16>(random.uniform(-1, 1));
    return values;
  }();
  return widen(noise[(element + 250'007 * tensor.buffer) % period]);
}

void fill(Device& device, const Executable& executable, const Tensor& tensor) {
  with_activation_type(tensor.type, [&]<class T>(T) {
    std::vector<T> run(std::min(period, tensor.elements()));
    for (std::int64_t i = 0; i < std::ssize(run); ++i) run[i] = narrow<T>(noise_at(tensor, i));
    for (std::int64_t first = 0; first < tensor.elements(); first += period) {
      const auto part = std::span(run).first(std::min(period, tensor.elements() - first));
      device.upload(executable.address(tensor) + first * sizeof(T), std::as_bytes(part));
    }
  });
}

struct Element {
  int entry;  ///< a sample, or a filter's output
  Extent at;
  int channel;

  [[nodiscard]] std::int64_t in(const Tensor& tensor) const {
    return (entry * tensor.voxels() + offset_of(at, tensor.extent)) * tensor.pitch + channel;
  }
};

double value_of(const Tensor& tensor, const Element& element) {
  return contains(tensor.extent, element.at) ? noise_at(tensor, element.in(tensor)) : 0;
}

/// The input under `tap` of an output voxel, among the channels of both inputs.
double input_under(const Convolution& op, int sample, Extent at, const Extent& tap, int channel) {
  for (int axis = 0; axis < 3; ++axis)
    at[axis] = at[axis] * op.stride[axis] + tap[axis] - op.padding[axis];
  return channel < op.input.channels ? value_of(op.input, {sample, at, channel})
                                     : value_of(op.skip, {sample, at, channel - op.input.channels});
}

double sum_at(const ConvForward& op, const Element& result) {
  double sum = 0;
  for_each_position(op.weights.extent, [&](const Extent& tap) {
    for (int channel = 0; channel < op.weights.channels; ++channel)
      sum += input_under(op, result.entry, result.at, tap, channel) *
             value_of(op.weights, {result.channel, tap, channel});
  });
  return sum;
}

double sum_at(const ConvDataGradient& op, const Element& result) {
  double sum = 0;
  for_each_position(op.weights.extent, [&](const Extent& tap) {
    Extent at{};
    for (int axis = 0; axis < 3; ++axis) {
      const int distance = result.at[axis] + op.padding[axis] - tap[axis];
      if (distance % op.stride[axis] != 0) return;
      at[axis] = distance / op.stride[axis];
    }
    for (int output = 0; output < op.output.channels; ++output)
      sum += value_of(op.output, {result.entry, at, output}) *
             value_of(op.weights, {output, tap, result.channel});
  });
  return sum;
}

double sum_at(const ConvWeightGradient& op, const Element& result) {
  double sum = 0;
  for (int sample = 0; sample < op.output.batch; ++sample) {
    for_each_position(op.output.extent, [&](const Extent& at) {
      sum += input_under(op, sample, at, result.at, result.channel) *
             value_of(op.output, {sample, at, result.entry});
    });
  }
  return sum;
}

/// The first and the last, and others at random.
std::vector<Element> spots_in(const Tensor& tensor, int count) {
  const Extent& extent = tensor.extent;
  std::vector<Element> spots{
      {0, {}, 0},
      {tensor.batch - 1, {extent[0] - 1, extent[1] - 1, extent[2] - 1}, tensor.channels - 1}};
  for (Random random(2); std::ssize(spots) < count;) {
    spots.push_back({static_cast<int>(random.below(tensor.batch)),
                     position_of(random.below(tensor.voxels()), extent),
                     static_cast<int>(random.below(tensor.channels))});
  }
  return spots;
}

/// The channels of `result` are those from `first_channel` on of what `op` gives.
template <class Conv>
void compare(Executable& executable, const Conv& op, const Tensor& result, int first_channel) {
  const std::vector<Element> spots =
      spots_in(result, std::is_same_v<Conv, ConvWeightGradient> ? 16 : 512);
  std::vector<double> expected;
  double squares = 0;
  for (const Element& spot : spots) {
    expected.push_back(sum_at(op, {spot.entry, spot.at, first_channel + spot.channel}) +
                       (op.accumulate ? value_of(result, spot) : 0));
    squares += expected.back() * expected.back();
  }
  const double typical = std::sqrt(squares / static_cast<double>(spots.size()));
  const double tolerance = op.input.type == DType::bf16 ? 0x1p-6 : 1e-3;
  for (std::size_t i = 0; i < spots.size(); ++i) {
    const double found = with_activation_type(result.type, [&]<class T>(T) {
      return widen(executable.read<T>(result.slice(spots[i].in(result), 1)).front());
    });
    require(std::abs(found - expected[i]) <= tolerance * (std::abs(expected[i]) + typical),
            "element ", spots[i].in(result), " is ", found, ", not ", expected[i]);
  }
}

template <class Conv>
void check(Device& device, Conv op) {
  Graph graph({});
  for (Tensor* tensor : {&op.input, &op.weights, &op.output, &op.skip}) {
    if (tensor->exists()) *tensor = graph.like(*tensor, Lifetime::persistent);
  }
  const ProgramId program = graph.add_program({op});
  Executable executable(device, graph);
  for (const Tensor& tensor : tensors_of(op)) fill(device, executable, tensor);
  executable.program(program).run();
  if constexpr (std::is_same_v<Conv, ConvDataGradient>) {
    compare(executable, op, op.input, 0);
    if (op.skip.exists()) compare(executable, op, op.skip, op.input.channels);
  } else {
    compare(executable, op, std::is_same_v<Conv, ConvForward> ? op.output : op.weights, 0);
  }
}

/// Calls `use` if `op` is a convolution.
template <class Use>
void with_convolution(const Op& op, const Use& use) {
  std::visit(
      [&]<class Known>(const Known& known) {
        if constexpr (std::is_base_of_v<Convolution, Known>) use(known);
      },
      op);
}

}  // namespace

std::map<std::string, Op> convolutions_of(const StepSpec& spec, const DeviceTraits& device) {
  std::map<std::string, Op> found;
  const TrainingGraph step(spec, device);
  for (const Op& op : step.graph.programs()[step.accumulate]) {
    with_convolution(op, [&](const auto& conv) {
      found.emplace(
          concat(conv.name, " of ", conv.input.batch, " x ", show(conv.input.extent), ", ",
                 conv.weights.channels, " to ", conv.weights.batch, " channels, kernel ",
                 show(conv.weights.extent), ", stride ", show(conv.stride)),
          op);
    });
  }
  return found;
}

void check_at_spots(Device& device, const Op& convolution) {
  with_convolution(convolution, [&](const auto& conv) { check(device, conv); });
}

}  // namespace voxtrain::testing
