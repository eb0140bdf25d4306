#include "kernels.hpp"
#include "rows.hpp"
#include "voxtrain/graph/layer_maths.hpp"

namespace voxtrain::cpu {
namespace {

/// One sample's constants, spread along a row.
struct NormLanes {
  NormLanes(const Norm& op, const Memory& memory, const Rows& rows, int sample)
      : negative_slope(op.negative_slope) {
    const NormConstants constants(op, memory);
    const auto moments_of = [&, group_size = op.input.channels / op.groups](int channel) {
      return constants.moments(std::int64_t{sample} * op.groups + channel / group_size, channel);
    };
    rows.fill(mean, [&](int channel) { return moments_of(channel).mean; });
    rows.fill(inverse_deviation,
              [&](int channel) { return moments_of(channel).inverse_deviation; });
    rows.fill(scale, [&](int channel) { return constants.scale(channel); });
    rows.fill(shift, [&](int channel) { return constants.shift(channel); });
  }

  [[nodiscard]] float normalised(float value, int lane) const {
    return (value - mean[lane]) * inverse_deviation[lane];
  }
  [[nodiscard]] float scaled(float normalised, int lane) const {
    return normalised * scale[lane] + shift[lane];
  }
  [[nodiscard]] float slope(float normalised, int lane) const {
    return activation_slope(scaled(normalised, lane), negative_slope);
  }

  Lanes mean;
  Lanes inverse_deviation;
  Lanes scale;
  Lanes shift;
  float negative_slope;
};

/// Replaces the first `groups` channels' sums by the groups' sums.
void sum_groups(ChannelSums* sums, int groups, int group_size) {
  for (int group = 0; group < groups; ++group) {
    ChannelSums total;
    for (int channel = group * group_size; channel < (group + 1) * group_size; ++channel) {
      total.first += sums[channel].first;
      total.second += sums[channel].second;
    }
    sums[group] = total;
  }
}

template <class T>
void find_moments(const NormMoments& op, const Memory& memory, ChannelSums* sums, int sample) {
  const Rows rows(op.input);
  const T* input = memory.at<T>(op.input) + sample * rows.elements();
  const int group_size = op.input.channels / op.groups;

  const T* centre =
      input + offset_of(centre_of(op.input.extent), op.input.extent) * op.input.channels;
  Lanes pivot;
  rows.fill(pivot, [&](int channel) { return widen(centre[channel - channel % group_size]); });
  rows.sum(sums, [input, &pivot](std::int64_t element, int lane) {
    const float value = widen(input[element]) - pivot[lane];
    return SumPair{value, value * value};
  });
  sum_groups(sums, op.groups, group_size);
  GroupMoments* moments = memory.at<GroupMoments>(op.moments) + std::int64_t{sample} * op.groups;
  const auto count = static_cast<double>(op.input.voxels() * group_size);
  for (int group = 0; group < op.groups; ++group) {
    moments[group] = moments_from(sums[group].first, sums[group].second, count,
                                  pivot[group * group_size], op.epsilon);
  }
}

template <class T>
void normalise(const NormAct& op, const Memory& memory, ChannelSums* /*sums*/, int sample) {
  const Rows rows(op.input);
  const T* input = memory.at<T>(op.input) + sample * rows.elements();
  T* output = memory.at<T>(op.output) + sample * rows.elements();
  const NormLanes lanes(op, memory, rows, sample);
  const auto write = [&](auto residual_at) {
    rows.for_each([input, output, residual_at, &lanes](std::int64_t element, int lane) {
      const float scaled = lanes.scaled(lanes.normalised(widen(input[element]), lane), lane);
      output[element] = narrow<T>(activated(scaled + residual_at(element), lanes.negative_slope));
    });
  };
  if (op.residual.exists()) {
    const T* residual = memory.at<T>(op.residual) + sample * rows.elements();
    write([residual](std::int64_t element) { return widen(residual[element]); });
  } else {
    write([](std::int64_t /*element*/) { return -0.0F; });  // adding this is no operation
  }
}

template <class T>
void through_residual(const ResidualGradient& op, const Memory& memory) {
  const T* output = memory.at<T>(op.output);
  T* gradient = memory.at<T>(op.gradient);
  T* copy = memory.at<T>(op.residual_gradient);
  const float slope = op.negative_slope;
  parallel_blocks(op.output.elements(), block_elements, [=](std::int64_t first, std::int64_t last) {
    VOXTRAIN_INDEPENDENT
    for (std::int64_t i = first; i < last; ++i) {
      const T value = narrow<T>(widen(gradient[i]) * activation_slope(widen(output[i]), slope));
      gradient[i] = value;
      copy[i] = value;
    }
  });
}

template <class T>
void find_gradient_means(const NormGradientMeans& op, const Memory& memory, ChannelSums* sums,
                         int sample) {
  const Rows rows(op.input);
  const T* input = memory.at<T>(op.input) + sample * rows.elements();
  const T* gradient = memory.at<T>(op.gradient) + sample * rows.elements();
  const int group_size = op.input.channels / op.groups;
  const NormLanes lanes(op, memory, rows, sample);

  rows.sum(sums, [input, gradient, &lanes](std::int64_t element, int lane) {
    const float normalised = lanes.normalised(widen(input[element]), lane);
    const float incoming = widen(gradient[element]) * lanes.slope(normalised, lane);
    return SumPair{incoming, incoming * normalised};
  });
  for (int channel = 0; channel < op.input.channels; ++channel) {
    if (op.shift_gradient.exists())
      memory.at<float>(op.shift_gradient)[channel] += static_cast<float>(sums[channel].first);
    if (op.scale_gradient.exists())
      memory.at<float>(op.scale_gradient)[channel] += static_cast<float>(sums[channel].second);
    sums[channel].first *= lanes.scale[channel];
    sums[channel].second *= lanes.scale[channel];
  }
  sum_groups(sums, op.groups, group_size);

  const auto count = static_cast<double>(op.input.voxels() * group_size);
  GroupMeans* means = memory.at<GroupMeans>(op.means) + std::int64_t{sample} * op.groups;
  for (int group = 0; group < op.groups; ++group)
    means[group] = {static_cast<float>(sums[group].first / count),
                    static_cast<float>(sums[group].second / count)};
}

template <class T>
void write_input_gradient(const NormActGradient& op, const Memory& memory, ChannelSums* /*sums*/,
                          int sample) {
  const Rows rows(op.input);
  const T* input = memory.at<T>(op.input) + sample * rows.elements();
  T* gradient = memory.at<T>(op.gradient) + sample * rows.elements();
  const int group_size = op.input.channels / op.groups;
  const NormLanes lanes(op, memory, rows, sample);
  const auto means_of = [&](int channel) {
    return op.means.exists()
               ? memory.at<GroupMeans>(op.means)[sample * op.groups + channel / group_size]
               : GroupMeans{};
  };
  Lanes mean;
  Lanes correlation;
  rows.fill(mean, [&](int channel) { return means_of(channel).mean; });
  rows.fill(correlation, [&](int channel) { return means_of(channel).correlation; });
  rows.for_each([input, gradient, &lanes, &mean, &correlation](std::int64_t element, int lane) {
    const float normalised = lanes.normalised(widen(input[element]), lane);
    const float incoming =
        widen(gradient[element]) * lanes.slope(normalised, lane) * lanes.scale[lane];
    gradient[element] = narrow<T>(norm_input_gradient(
        incoming, normalised, mean[lane], correlation[lane], lanes.inverse_deviation[lane]));
  });
}

}  // namespace

Kernel make_kernel(const NormMoments& op) {
  return sample_by_sample(op, op.input,
                          op.input.type == DType::bf16 ? find_moments<Bf16> : find_moments<float>);
}

Kernel make_kernel(const NormAct& op) {
  return sample_by_sample(op, op.input,
                          op.input.type == DType::bf16 ? normalise<Bf16> : normalise<float>);
}

Kernel make_kernel(const NormGradientMeans& op) {
  return sample_by_sample(
      op, op.input,
      op.input.type == DType::bf16 ? find_gradient_means<Bf16> : find_gradient_means<float>);
}

Kernel make_kernel(const NormActGradient& op) {
  return sample_by_sample(
      op, op.input,
      op.input.type == DType::bf16 ? write_input_gradient<Bf16> : write_input_gradient<float>);
}

Kernel make_kernel(const ResidualGradient& op) {
  const auto run = op.output.type == DType::bf16 ? through_residual<Bf16> : through_residual<float>;
  return {.run = [=](const Memory& memory) { run(op, memory); }};
}

}  // namespace voxtrain::cpu
