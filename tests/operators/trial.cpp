#include <algorithm>
#include <cmath>
#include <cstring>

#include "table.hpp"
#include "voxtrain/base/error.hpp"

namespace voxtrain::testing {
namespace {

/// As either float type, it reads as NaN.
constexpr std::byte poison{0xff};

void encode(double value, DType type, std::byte* to) {
  const auto put = [&](auto stored) { std::memcpy(to, &stored, sizeof stored); };
  const auto single = static_cast<float>(value);
  switch (type) {
    case DType::f32:
      return put(single);
    case DType::bf16:
      return put(narrow<Bf16>(single));
    case DType::f16:
      return put(narrow<Half>(single));
    default:
      return put(static_cast<std::uint8_t>(value));
  }
}

double decode(DType type, const std::byte* from) {
  const auto get = [&](auto stored) {
    std::memcpy(&stored, from, sizeof stored);
    return stored;
  };
  switch (type) {
    case DType::f32:
      return get(float{});
    case DType::bf16:
      return widen(get(Bf16{}));
    case DType::f16:
      return widen(get(Half{}));
    default:
      return get(std::uint8_t{});
  }
}

/// The worst error over the tolerance, which is relative to the value plus the buffer's typical
/// size.
double compare(const std::vector<double>& expected, DType type, const std::byte* actual,
               double tolerance, const std::string& what) {
  double squares = 0;
  for (const double value : expected) squares += std::isfinite(value) ? value * value : 0;
  const double typical = std::sqrt(squares / static_cast<double>(expected.size()));
  double worst = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double got = decode(type, actual + i * size_of(type));
    if (got == expected[i] || (std::isnan(got) && std::isnan(expected[i]))) continue;
    const double error = type == DType::u8 ? 2
                                           : std::abs(got - expected[i]) /
                                                 (tolerance * (std::abs(expected[i]) + typical));
    require(error <= 1, what, ": element ", i, " is ", got, ", not ", expected[i]);
    worst = std::max(worst, error);
  }
  return worst;
}

}  // namespace

Tensor Trial::noise(const Tensor& tensor, double mean, double deviation) {
  // In fp32 all the bits are used, so that a product of fewer shows.
  const DType type = format.type == DType::bf16 ? DType::bf16 : tensor.type;
  start.fill(tensor,
             [&](auto...) { return Reference::rounded(mean + deviation * random.normal(), type); });
  return tensor;
}

Tensor Trial::constant(int count, double value) {
  return noise(graph.array(DType::f32, count, Lifetime::persistent), value, 0);
}

Tensor Trial::labels(int batch, const Extent& extent, int classes) {
  const Tensor tensor = graph.planes(DType::u8, batch, extent, Lifetime::persistent);
  start.fill(tensor, [&](auto...) { return static_cast<double>(random.below(classes)); });
  return tensor;
}

Tensor Trial::variable(int batch, const Extent& extent, int channels, double mean,
                       double deviation) {
  return variables.emplace_back(noise(graph.activation(batch, extent, channels), mean, deviation));
}

Tensor Trial::add(Node node, const std::vector<Tensor>& inputs) {
  if (node.has_filter() || node.kind == Node::Kind::prelu)
    node.weight = concat("weight ", forward.size());
  return layers.add(node, inputs);
}

Tensor Trial::convolve(const std::string& name, const Tensor& input, int channels,
                       const Extent& kernel, const Extent& stride, const Tensor& skip) {
  return layers.convolve({.kind = Node::Kind::conv,
                          .channels = channels,
                          .kernel = kernel,
                          .stride = stride,
                          .padding = {kernel[0] / 2, kernel[1] / 2, kernel[2] / 2},
                          .weight = name + ".weight"},
                         input, skip);
}

Tensor Trial::upsample(const std::string& name, const Tensor& input, int channels,
                       const Extent& stride) {
  return layers.convolve({.kind = Node::Kind::conv_transpose,
                          .channels = channels,
                          .kernel = stride,
                          .stride = stride,
                          .weight = name + ".weight"},
                         input);
}

Tensor Trial::normalise(const std::string& name, const Tensor& input, int groups,
                        float negative_slope, const Tensor& residual) {
  return layers.normalise({.kind = Node::Kind::group_norm,
                           .groups = groups,
                           .weight = name + ".weight",
                           .bias = name + ".bias"},
                          input, negative_slope, residual);
}

void Trial::differentiate(const std::vector<Tensor>& outputs) {
  noise(parameters.flat(), 0, 0);
  std::vector<Tensor> statistics;
  for (const Parameter& parameter : parameters.list())
    (parameter.role == Parameter::Role::statistic ? statistics : variables)
        .push_back(noise(parameter.values, parameter.initial_mean, 0.25));
  // Not zero, so that a gradient that overwrites instead of adding is caught.
  gradients[parameters.flat().buffer] = constant(parameters.flat().channels, 0.5);
  for (const Tensor& output : outputs) gradients[output.buffer] = noise(graph.like(output));
  objectives = outputs;
  backward = voxtrain::differentiate(graph, forward, gradients, statistics);
}

double check_on_device(Trial& trial, Device& device, int ranks) {
  Ops ops = trial.forward;
  ops.insert(ops.end(), trial.backward.begin(), trial.backward.end());
  std::map<int, DType> types;
  std::size_t workspace = 0;
  for (const Op& op : ops) {
    for (const Tensor& tensor : tensors_of(op)) types[tensor.buffer] = tensor.type;
    workspace = std::max(workspace, device.workspace_bytes(op));
  }

  // Every buffer has its own place, with a guard on each side; the workspace is the last.
  std::vector<Buffer> buffers = trial.graph.buffers();
  buffers.push_back({workspace});
  Memory memory;
  std::size_t total = buffer_alignment;
  for (const Buffer& buffer : buffers) {
    memory.offsets.push_back(total);
    total += round_up(buffer.bytes, buffer_alignment) + buffer_alignment;
  }
  Bytes image(total, poison);
  for (const auto& [buffer, bytes] : trial.start.records)
    std::ranges::copy(bytes, &image[memory.offsets[buffer]]);
  for (const auto& [buffer, values] : trial.start.values) {
    for (std::size_t i = 0; types.contains(buffer) && i < values.size(); ++i)
      encode(values[i], types[buffer], &image[memory.offsets[buffer] + i * size_of(types[buffer])]);
  }

  const Allocation block = device.allocate(total);
  memory.base = block.get();
  memory.workspace = block.get() + memory.offsets.back();
  const auto program = device.compile(ops, memory);
  device.upload(block.get(), image);
  program->run();
  device.download(image, block.get());

  Reference expected = trial.start;
  expected.ranks = ranks;
  expected.run(ops);
  const double tolerance = trial.format.type == DType::bf16 ? 0x1p-7 : 1e-4;
  double worst = 0;
  for (int buffer = 0; buffer < std::ssize(buffers); ++buffer) {
    const std::byte* first = &image[memory.offsets[buffer]];
    const auto intact = [](const std::byte* guard) {
      return std::count(guard, guard + buffer_alignment, poison) == buffer_alignment;
    };
    require(intact(first - buffer_alignment) && intact(first + buffers[buffer].bytes),
            "the guard around buffer ", buffer, " was overwritten");
    if (types.contains(buffer) && types[buffer] != DType::record) {
      worst = std::max(worst, compare(expected.values[buffer], types[buffer], first, tolerance,
                                      concat("buffer ", buffer)));
    }
  }
  return worst;
}

void check_gradients(Trial& trial) {
  Reference start = trial.start;
  start.rounds = false;
  Reference analytic = start;
  analytic.run(trial.forward);
  analytic.run(trial.backward);

  const auto gradient_of = [&](Tensor tensor) {
    tensor.buffer = trial.gradients.at(tensor.buffer).buffer;
    return tensor;
  };
  const auto objective = [&](Reference moved) {
    moved.run(trial.forward);
    double sum = trial.loss ? moved.at(*trial.loss, 0) : 0;
    for (const Tensor& output : trial.objectives) {
      for (std::int64_t i = 0; i < output.elements(); ++i)
        sum += moved.at(output, i) * start.at(gradient_of(output), i);
    }
    return sum;
  };

  for (const Tensor& variable : trial.variables) {
    // Along one random direction, which every element takes part in.
    constexpr double step = 1e-8;
    const bool is_parameter = variable.buffer == trial.parameters.flat().buffer;
    Reference ahead = start;
    Reference behind = start;
    double slope = 0;
    double scale = 0;
    for_each_element(variable, [&](int sample, const Extent& at, int channel) {
      const double direction = trial.random.normal();
      ahead.at(variable, sample, at, channel) += step * direction;
      behind.at(variable, sample, at, channel) -= step * direction;
      const double gradient =
          analytic.at(gradient_of(variable), sample, at, channel) - (is_parameter ? 0.5 : 0);
      slope += gradient * direction;
      scale += gradient * gradient;
    });
    const double measured = (objective(ahead) - objective(behind)) / (2 * step);
    require(std::abs(measured - slope) <= 1e-3 * std::sqrt(scale), "buffer ", variable.buffer,
            " at ", variable.offset, ": the gradient gives ", slope, ", and differences give ",
            measured);
  }
}

}  // namespace voxtrain::testing
