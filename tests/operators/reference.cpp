// The layers and the update; the other operations have their own files.
#include "reference.hpp"
#include "voxtrain/graph/samples.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace voxtrain::testing {
namespace {

/// Calls `visit(input, weight, output)` with the offsets of each product in the convolution.
template <class Visit>
void for_each_product(const Convolution& op, const Visit& visit) {
  for_each_element(op.output, [&](int sample, const Extent& at, int filter) {
    const std::int64_t output =
        (sample * op.output.voxels() + offset_of(at, op.output.extent)) * op.output.pitch + filter;
    for_each_position(op.weights.extent, [&](const Extent& tap) {
      Extent source{};
      for (int axis = 0; axis < 3; ++axis)
        source[axis] =
            at[axis] * op.stride[axis] + tap[axis] * op.dilation[axis] - op.padding[axis];
      if (!contains(op.input.extent, source)) return;
      const std::int64_t input =
          (sample * op.input.voxels() + offset_of(source, op.input.extent)) * op.input.pitch +
          filter / (op.output.channels / op.groups) * op.weights.channels;
      const std::int64_t weight =
          (filter * op.weights.voxels() + offset_of(tap, op.weights.extent)) * op.weights.pitch;
      for (int channel = 0; channel < op.weights.channels; ++channel)
        visit(input + channel, weight + channel, output);
    });
  });
}

template <class Known>
void convolve(Reference& memory, const Known& op) {
  constexpr bool forward = std::is_same_v<Known, ConvForward>;
  constexpr bool backward = std::is_same_v<Known, ConvDataGradient>;
  const double* input = &memory.at(op.input, 0);
  const double* weights = &memory.at(op.weights, 0);
  const double* output = &memory.at(op.output, 0);
  Tensor result = op.weights;
  if (forward || backward) result = forward ? op.output : op.input;
  std::vector<double> sums(result.elements());
  for_each_product(op, [&](std::int64_t x, std::int64_t w, std::int64_t y) {
    if constexpr (forward) {
      sums[y] += input[x] * weights[w];
    } else if constexpr (backward) {
      sums[x] += output[y] * weights[w];
    } else {
      sums[w] += input[x] * output[y];
    }
  });
  memory.fill(result, [&](int sample, const Extent& at, int channel) {
    return sums[(sample * result.voxels() + offset_of(at, result.extent)) * result.pitch +
                channel] +
           (op.accumulate ? memory.at(result, sample, at, channel) : 0);
  });
}

/// Two inputs are joined first, as the published networks do.
template <class Known>
  requires std::is_base_of_v<Convolution, Known>
void apply(Reference& memory, const Known& op) {
  if (!op.skip.exists()) return convolve(memory, op);
  Known whole = op;
  whole.input.channels = whole.input.pitch = op.weights.channels;
  whole.input = memory.scratch_like(whole.input);
  const int first = op.input.channels;
  memory.fill(whole.input, [&](int sample, const Extent& at, int channel) {
    return memory.at(channel < first ? op.input : op.skip, sample, at,
                     channel < first ? channel : channel - first);
  });
  convolve(memory, whole);
  if constexpr (std::is_same_v<Known, ConvDataGradient>) {
    for (const auto& part : {std::pair{op.input, 0}, {op.skip, first}}) {
      memory.fill(part.first, [&](int sample, const Extent& at, int channel) {
        return memory.at(whole.input, sample, at, part.second + channel);
      });
    }
  }
}

void apply(Reference& memory, const AddBias& op) {
  memory.fill(op.values, [&](int sample, const Extent& at, int channel) {
    return memory.at(op.values, sample, at, channel) + memory.at(op.bias, channel);
  });
}

void apply(Reference& memory, const BiasGradient& op) {
  for_each_element(op.gradient, [&](int sample, const Extent& at, int channel) {
    memory.at(op.bias_gradient, op.bias_gradient.channels > 1 ? channel : 0) +=
        memory.at(op.gradient, sample, at, channel);
  });
}

void apply(Reference& memory, const HeadLoss& op) {
  const Head& head = op.head;
  memory.fill(op.logits, [&](int sample, const Extent& at, int output) {
    double logit = memory.at(head.bias, output);
    for (int channel = 0; channel < head.features.channels; ++channel)
      logit += memory.at(head.features, sample, at, channel) *
               memory.at(head.weights, output, {}, channel);
    return logit;
  });
  if (op.members.exists()) {
    testing::apply(memory, RegionLoss{op});
  } else {
    testing::apply(memory, SegmentationLoss{op});
  }
}

void apply(Reference& memory, const HeadLossGradient& op) {
  if (op.members.exists()) {
    testing::apply(memory, RegionLossGradient{op, op.gradient});
  } else {
    testing::apply(memory, SegmentationLossGradient{op, op.gradient});
  }
  apply(memory, BiasGradient{op.gradient, op.gradients.bias});
  apply(memory, ConvWeightGradient{{op.head.features, op.gradients.weights, op.gradient}});
  apply(memory, ConvDataGradient{{op.gradients.features, op.head.weights, op.gradient}});
}

int group_of(const Norm& op, int sample, int channel) {
  return sample * op.groups + channel / (op.input.channels / op.groups);
}

/// The mean of `term(sample, position, channel)` over each group of each sample.
template <class Term>
std::vector<double> group_means(const Norm& op, const Term& term) {
  std::vector<double> means(std::size_t{1} * op.input.batch * op.groups);
  const double count = static_cast<double>(op.input.voxels()) * op.input.channels / op.groups;
  for_each_element(op.input, [&](int sample, const Extent& at, int channel) {
    means[group_of(op, sample, channel)] += term(sample, at, channel) / count;
  });
  return means;
}

double entry_or(Reference& memory, const Tensor& tensor, std::int64_t element, double otherwise) {
  return tensor.exists() ? memory.at(tensor, element) : otherwise;
}

double inverse_deviation(Reference& memory, const Norm& op, int sample, int channel) {
  if (op.variance.exists()) return 1 / std::sqrt(memory.at(op.variance, channel) + op.epsilon);
  return entry_or(memory, op.moments, 2 * group_of(op, sample, channel) + 1, 1);
}

double normalised(Reference& memory, const Norm& op, int sample, const Extent& at, int channel) {
  const double mean = entry_or(memory, op.moments, 2 * group_of(op, sample, channel),
                               entry_or(memory, op.mean, channel, 0));
  return (memory.at(op.input, sample, at, channel) - mean) *
         inverse_deviation(memory, op, sample, channel);
}

double before_activation(Reference& memory, const Norm& op, int sample, const Extent& at,
                         int channel) {
  return normalised(memory, op, sample, at, channel) * entry_or(memory, op.scale, channel, 1) +
         entry_or(memory, op.shift, channel, 0);
}

void apply(Reference& memory, const NormMoments& op) {
  const auto means = group_means(op, [&](int sample, const Extent& at, int channel) {
    return memory.at(op.input, sample, at, channel);
  });
  const auto variances = group_means(op, [&](int sample, const Extent& at, int channel) {
    return std::pow(memory.at(op.input, sample, at, channel) - means[group_of(op, sample, channel)],
                    2);
  });
  for (std::int64_t group = 0; group < std::ssize(means); ++group) {
    memory.at(op.moments, 2 * group) = means[group];
    memory.at(op.moments, 2 * group + 1) = 1 / std::sqrt(variances[group] + op.epsilon);
  }
}

void apply(Reference& memory, const NormAct& op) {
  memory.fill(op.output, [&](int sample, const Extent& at, int channel) {
    const double value = before_activation(memory, op, sample, at, channel) +
                         (op.residual.exists() ? memory.at(op.residual, sample, at, channel) : 0);
    return value > 0 ? value : op.negative_slope * value;
  });
}

void apply(Reference& memory, const ResidualGradient& op) {
  for (const Tensor& result : {op.residual_gradient, op.gradient}) {
    memory.fill(result, [&](int sample, const Extent& at, int channel) {
      return memory.at(op.gradient, sample, at, channel) *
             (memory.at(op.output, sample, at, channel) > 0 ? 1 : op.negative_slope);
    });
  }
}

void apply(Reference& memory, const Pool& op) {
  memory.fill(op.means, [&](int sample, const Extent& /*only*/, int channel) {
    double sum = 0;
    for_each_position(op.volume.extent,
                      [&](const Extent& at) { sum += memory.at(op.volume, sample, at, channel); });
    return sum / (op.is_sum ? 1 : static_cast<double>(op.volume.voxels()));
  });
}

void apply(Reference& memory, const PoolGradient& op) {
  memory.fill(op.volume, [&](int sample, const Extent& /*any*/, int channel) {
    return memory.at(op.means, sample, {}, channel) /
           (op.is_sum ? 1 : static_cast<double>(op.volume.voxels()));
  });
}

/// The gradient before the activation.
double incoming(Reference& memory, const NormGradient& op, int sample, const Extent& at,
                int channel) {
  return memory.at(op.gradient, sample, at, channel) *
         (before_activation(memory, op, sample, at, channel) > 0 ? 1 : op.negative_slope);
}

void apply(Reference& memory, const NormGradientMeans& op) {
  for_each_element(op.input, [&](int sample, const Extent& at, int channel) {
    const double gradient = incoming(memory, op, sample, at, channel);
    if (op.shift_gradient.exists()) memory.at(op.shift_gradient, channel) += gradient;
    if (op.scale_gradient.exists())
      memory.at(op.scale_gradient, channel) +=
          gradient * normalised(memory, op, sample, at, channel);
  });
  const auto scaled = [&](int sample, const Extent& at, int channel) {
    return incoming(memory, op, sample, at, channel) * entry_or(memory, op.scale, channel, 1);
  };
  const auto means = group_means(op, scaled);
  const auto correlations = group_means(op, [&](int sample, const Extent& at, int channel) {
    return scaled(sample, at, channel) * normalised(memory, op, sample, at, channel);
  });
  for (std::int64_t group = 0; group < std::ssize(means); ++group) {
    memory.at(op.means, 2 * group) = means[group];
    memory.at(op.means, 2 * group + 1) = correlations[group];
  }
}

void apply(Reference& memory, const NormActGradient& op) {
  memory.fill(op.gradient, [&](int sample, const Extent& at, int channel) {
    const std::int64_t group = group_of(op, sample, channel);
    return (incoming(memory, op, sample, at, channel) * entry_or(memory, op.scale, channel, 1) -
            entry_or(memory, op.means, 2 * group, 0) -
            normalised(memory, op, sample, at, channel) *
                entry_or(memory, op.means, 2 * group + 1, 0)) *
           inverse_deviation(memory, op, sample, channel);
  });
}

/// The iteration as it is published, on the whole matrix.
void step_filter(Reference& memory, const Update& op, const Tensor& filter) {
  using Rows = std::vector<std::vector<double>>;
  const auto first = static_cast<std::int64_t>(filter.offset / sizeof(float));
  const std::int64_t columns = filter.elements() / filter.batch;
  Rows x(filter.batch);
  for (std::int64_t i = 0; i < filter.elements(); ++i)
    x[i / columns].push_back(memory.at(op.velocity, first + i));
  const auto gram_of = [](const Rows& rows) {
    Rows gram(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (const auto& other : rows)
        gram[i].push_back(std::inner_product(other.begin(), other.end(), rows[i].begin(), 0.0));
    }
    return gram;
  };
  const auto times = [&](const Rows& square, const Rows& rows) {
    Rows result(rows.size(), std::vector<double>(columns));
    for_each_position({filter.batch, filter.batch, static_cast<int>(columns)},
                      [&](const Extent& at) {
                        result[at[0]][at[2]] += square[at[0]][at[1]] * rows[at[1]][at[2]];
                      });
    return result;
  };

  double squares = 0;
  for (const auto& row : gram_of(x))
    squares += std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
  for (std::int64_t i = 0; i < filter.elements() && squares > 0; ++i)
    x[i / columns][i % columns] /= std::pow(squares, 0.25);
  for (int round = 0; round < 3; ++round) {
    const Rows gram = gram_of(x);
    const Rows cubic = times(gram, x);
    const Rows quintic = times(gram, cubic);
    for (std::int64_t i = 0; i < filter.elements(); ++i) {
      const auto [row, column] = std::div(i, columns);
      x[row][column] =
          3.4445 * x[row][column] - 4.775 * cubic[row][column] + 2.0315 * quintic[row][column];
    }
  }
  const double rate = memory.at(op.learning_rate, 0);
  for (std::int64_t i = 0; i < filter.elements(); ++i)
    memory.at(op.exact_filters(), first + i) -=
        rate * Optimiser::filter_rate * x[i / columns][i % columns];
}

void apply(Reference& memory, const Update& op) {
  const Optimiser& optimiser = op.optimiser;
  double squares = 0;
  for (std::int64_t i = 0; i < op.gradients.elements(); ++i)
    squares += std::pow(memory.at(op.gradients, i), 2);
  const double norm = std::sqrt(squares);
  memory.at(op.report, 0) = std::exchange(memory.at(op.loss, 0), 0);
  memory.at(op.report, 1) = norm;
  const double step = memory.at(op.report, 2) += std::isfinite(norm) ? 1 : 0;
  std::vector<bool> in_filter(op.parameters.elements());
  for (const Tensor& filter : op.filters)
    std::fill_n(in_filter.begin() + filter.offset / sizeof(float), filter.elements(), true);
  std::vector<bool> is_held(op.parameters.elements());
  for (const Tensor& part : op.held)
    std::fill_n(is_held.begin() + part.offset / sizeof(float), part.elements(), true);
  const double rate = memory.at(op.learning_rate, 0);
  for (std::int64_t i = 0; i < op.gradients.elements(); ++i) {
    double gradient = std::exchange(memory.at(op.gradients, i), 0) *
                      std::min(1.0, optimiser.clip_norm / (norm + 1e-6));
    if (!std::isfinite(norm) || is_held[i]) continue;
    double& value = memory.at(in_filter[i] ? op.exact_filters() : op.parameters, i);
    double& velocity = memory.at(op.velocity, i);
    if (optimiser.kind == Optimiser::Kind::nesterov) {
      gradient += optimiser.weight_decay * value;
      velocity = optimiser.momentum * velocity + gradient;
      value -= rate * (gradient + optimiser.momentum * velocity);
    } else {
      velocity = optimiser.momentum * velocity + (1.0 - optimiser.momentum) * gradient;
      const double own_rate = in_filter[i] ? rate : rate * optimiser.adamw_rate;
      value *= 1 - own_rate * optimiser.weight_decay;
      if (in_filter[i]) continue;
      double& square = memory.at(op.squares, i);
      square = optimiser.square_momentum * square +
               (1.0 - optimiser.square_momentum) * gradient * gradient;
      value -= own_rate * velocity / (1 - std::pow(optimiser.momentum, step)) /
               (std::sqrt(square / (1 - std::pow(optimiser.square_momentum, step))) + 1e-8);
    }
  }
  for (const Tensor& filter : op.filters) {
    if (std::isfinite(norm)) step_filter(memory, op, filter);
    const auto first = static_cast<std::int64_t>(filter.offset / sizeof(float));
    for (std::int64_t i = 0; i < filter.elements() && op.masters.exists(); ++i)
      memory.at(filter, i) = Reference::rounded(memory.at(op.masters, first + i), DType::bf16);
  }
}

}  // namespace

std::vector<double>& Reference::buffer_of(const Tensor& tensor) {
  std::vector<double>& buffer = values[tensor.buffer];
  const std::size_t end = tensor.offset / size_of(tensor.type) + tensor.elements();
  if (buffer.size() < end) buffer.resize(end, std::numeric_limits<double>::quiet_NaN());
  return buffer;
}

Tensor Reference::scratch_like(Tensor form) {
  form.buffer = std::numeric_limits<int>::max();
  form.offset = 0;
  values.erase(form.buffer);
  buffer_of(form);
  return form;
}

double& Reference::at(const Tensor& tensor, std::int64_t element) {
  return buffer_of(tensor).at(tensor.offset / size_of(tensor.type) + element);
}

double& Reference::at(const Tensor& tensor, int sample, const Extent& position, int channel) {
  return at(tensor, (sample * tensor.voxels() + offset_of(position, tensor.extent)) * tensor.pitch +
                        channel);
}

double Reference::rounded(double value, DType type) {
  const auto single = static_cast<float>(value);
  if (type == DType::bf16) return widen(narrow<Bf16>(single));
  return type == DType::f16 ? widen(narrow<Half>(single)) : single;
}

void Reference::run(const Ops& ops) {
  for (const Op& op : ops) {
    // Buffers reach their full length first, so that no reference into one goes stale.
    for (const Tensor& tensor : tensors_of(op)) {
      if (tensor.type != DType::record) buffer_of(tensor);
    }
    std::visit([this](const auto& known) { apply(*this, known); }, op);
  }
}

}  // namespace voxtrain::testing
