#include <cmath>
#include <numbers>

#include "reference.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain::testing {
namespace {

using Channels = std::vector<double>;

/// `rule(input, other, sample, position)` gives all channels of a voxel.
template <class Rule>
void fill_voxels(Reference& memory, const Voxelwise& op, const Rule& rule) {
  Channels result;
  memory.fill(op.output, [&](int sample, const Extent& at, int channel) {
    const auto channels_of = [&](const Tensor& tensor) {
      if (!tensor.exists()) return Channels();
      const double* first = &memory.at(tensor, sample, at, 0);
      return Channels(first, first + tensor.channels);
    };
    if (channel == 0) result = rule(channels_of(op.input), channels_of(op.other), sample, at);
    return result.at(channel);
  });
}

double activation_of(Reference& memory, const Activation& op, double x, int channel) {
  switch (op.kind) {
    using enum Activation::Kind;
    case leaky_relu:
      return x > 0 ? x : op.negative_slope * x;
    case prelu:
      return x > 0 ? x : memory.at(op.table, channel % op.table.channels) * x;
    case gelu:
      return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2;
    case gelu_tanh:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    case silu:
      return x / (1 + std::exp(-x));
    case sigmoid:
      break;
  }
  return 1 / (1 + std::exp(-x));
}

double mean_product(const Channels& some, const Channels& others) {
  double sum = 0;
  for (std::size_t i = 0; i < some.size(); ++i) sum += some[i] * (others.empty() ? 1 : others[i]);
  return sum / static_cast<double>(some.size());
}

/// Returns the deviation.
double standardise(Channels& values, double epsilon) {
  const double mean = mean_product(values, {});
  for (double& value : values) value -= mean;
  const double deviation = std::sqrt(mean_product(values, values) + epsilon);
  for (double& value : values) value /= deviation;
  return deviation;
}

bool is_in_background(Reference& memory, const Voxelwise& op, int sample, int label) {
  return label == 0 || memory.at(op.table, sample * op.input.channels + label) == 0;
}

double background_logit(Reference& memory, const Voxelwise& op, int sample,
                        const Channels& logits) {
  double total = 0;
  for (int label = 0; label < std::ssize(logits); ++label)
    total += is_in_background(memory, op, sample, label) ? std::exp(logits[label]) : 0;
  return std::log(total);
}

}  // namespace

void apply(Reference& memory, const Activate& op) {
  memory.fill(op.output, [&](int sample, const Extent& at, int channel) {
    return activation_of(memory, op, memory.at(op.input, sample, at, channel), channel);
  });
}

void apply(Reference& memory, const ActivateGradient& op) {
  memory.fill(op.output, [&](int sample, const Extent& at, int channel) {
    constexpr double step = 1e-8;
    const double x = memory.at(op.input, sample, at, channel);
    return memory.at(op.other, sample, at, channel) *
           (activation_of(memory, op, x, channel) - activation_of(memory, op, x - step, channel)) /
           step;
  });
}

void apply(Reference& memory, const Combine& op) {
  memory.fill(op.output, [&](int sample, const Extent& at, int channel) {
    const double first = memory.at(op.input, sample, at, channel);
    const double second = memory.at(op.other, sample, at, channel);
    if (op.kind == Combine::Kind::sum) return first + second;
    return (op.kind == Combine::Kind::product ? first : std::min(first, 0.0)) * second;
  });
}

void apply(Reference& memory, const JoinChannels& op) {
  fill_voxels(memory, op, [](Channels first, const Channels& second, const auto&...) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  });
}

void apply(Reference& memory, const TakeChannels& op) {
  memory.fill(op.output, [&](int sample, const Extent& at, int channel) {
    return memory.at(op.input, sample, at, op.first + channel);
  });
}

void apply(Reference& memory, const Broadcast& op) {
  fill_voxels(memory, op, [&](const Channels& values, const auto&...) {
    return Channels(op.output.channels, mean_product(values, {}) * op.input.channels);
  });
}

void apply(Reference& memory, const LayerNorm& op) {
  fill_voxels(memory, op, [&](Channels values, const auto&...) {
    standardise(values, op.epsilon);
    return values;
  });
}

void apply(Reference& memory, const LayerNormGradient& op) {
  fill_voxels(memory, op, [&](Channels values, const Channels& incoming, const auto&...) {
    const double deviation = standardise(values, op.epsilon);
    const double mean = mean_product(incoming, {});
    const double correlation = mean_product(incoming, values);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = (incoming[i] - mean - values[i] * correlation) / deviation;
    return values;
  });
}

void apply(Reference& memory, const Dropout& op) {
  memory.fill(op.output, [&](int sample, const Extent& at, int channel) {
    const std::int64_t voxel = offset_of(op.place.in_whole(at), op.place.whole);
    Random random = Random(memory.record<SampleGeometry>(op.table, sample).key)
                        .fork(op.layer)
                        .fork(op.unit == Dropout::Unit::value ? voxel : 0)
                        .fork(op.unit == Dropout::Unit::sample ? 0 : channel);
    return random.chance(op.rate) ? 0 : memory.at(op.input, sample, at, channel) / (1.0 - op.rate);
  });
}

void apply(Reference& memory, const Marginalise& op) {
  fill_voxels(memory, op,
              [&](Channels logits, const Channels& /*none*/, int sample, const auto&...) {
                const double background = background_logit(memory, op, sample, logits);
                for (int label = 0; label < std::ssize(logits); ++label) {
                  if (is_in_background(memory, op, sample, label))
                    logits[label] = background - (label > 0 ? Marginalise::depth : 0);
                }
                return logits;
              });
}

void apply(Reference& memory, const MarginaliseGradient& op) {
  fill_voxels(memory, op,
              [&](const Channels& logits, const Channels& incoming, int sample, const auto&...) {
                const double background = background_logit(memory, op, sample, logits);
                Channels gradient = incoming;
                for (int label = 0; label < std::ssize(logits); ++label) {
                  if (is_in_background(memory, op, sample, label))
                    gradient[label] = incoming[0] * std::exp(logits[label] - background);
                }
                return gradient;
              });
}

}  // namespace voxtrain::testing
