// Operations that only move values among channels, or add to them.
#include "kernels.hpp"
#include "rows.hpp"

namespace voxtrain::cpu {
namespace {

template <class T>
void add_bias(const AddBias& op, const Memory& memory, ChannelSums* /*scratch*/, int sample) {
  const Rows rows(op.values);
  T* values = memory.at<T>(op.values) + sample * rows.elements();
  Lanes bias;
  rows.fill(bias, [&](int channel) { return memory.at<float>(op.bias)[channel]; });
  rows.for_each([values, &bias](std::int64_t element, int lane) {
    values[element] = narrow<T>(widen(values[element]) + bias[lane]);
  });
}

template <class T>
void sum_channels(const Tensor& tensor, const Memory& memory, ChannelSums* sums, int sample) {
  const Rows rows(tensor);
  const T* values = memory.at<T>(tensor) + sample * rows.elements();
  rows.sum(sums, [values](std::int64_t element, int /*lane*/) {
    return SumPair{widen(values[element])};
  });
}

template <class T>
void bias_gradient(const BiasGradient& op, const Memory& memory, ChannelSums* sums, int sample) {
  sum_channels<T>(op.gradient, memory, sums, sample);
  for (int channel = 0; channel < op.gradient.channels; ++channel) {
    memory.at<float>(op.bias_gradient)[channel % op.bias_gradient.channels] +=
        static_cast<float>(sums[channel].first);
  }
}

template <class T>
void pool(const Pool& op, const Memory& memory, ChannelSums* sums, int sample) {
  sum_channels<T>(op.volume, memory, sums, sample);
  for (int channel = 0; channel < op.means.channels; ++channel) {
    memory.at<T>(op.means)[sample * op.means.channels + channel] =
        narrow<T>(static_cast<float>(sums[channel].first / static_cast<double>(op.divisor())));
  }
}

template <class T>
void spread(const PoolGradient& op, const Memory& memory, ChannelSums* /*scratch*/, int sample) {
  const Rows rows(op.volume);
  T* gradient = memory.at<T>(op.volume) + sample * rows.elements();
  Lanes share;
  rows.fill(share, [&](int channel) {
    return widen(memory.at<T>(op.means)[sample * op.means.channels + channel]) /
           static_cast<float>(op.divisor());
  });
  rows.for_each([gradient, &share](std::int64_t element, int lane) {
    gradient[element] = narrow<T>(share[lane]);
  });
}

template <class T>
void interleave(const Interleave& op, const Memory& memory, ChannelSums* /*scratch*/, int sample) {
  const std::int64_t count = op.output.voxels();
  const int channels = op.output.channels;
  const float* planes = memory.at<float>(op.planes) + sample * count * channels;
  T* output = memory.at<T>(op.output) + sample * count * channels;
  parallel_blocks(count, block_elements / channels, [=](std::int64_t first, std::int64_t last) {
    for (int channel = 0; channel < channels; ++channel) {
      for (std::int64_t voxel = first; voxel < last; ++voxel) {
        output[voxel * channels + channel] = narrow<T>(planes[channel * count + voxel]);
      }
    }
  });
}

}  // namespace

Kernel make_kernel(const AddBias& op) {
  return sample_by_sample(op, op.values,
                          op.values.type == DType::bf16 ? add_bias<Bf16> : add_bias<float>);
}

Kernel make_kernel(const BiasGradient& op) {
  return sample_by_sample(
      op, op.gradient,
      op.gradient.type == DType::bf16 ? bias_gradient<Bf16> : bias_gradient<float>);
}

Kernel make_kernel(const Pool& op) {
  return sample_by_sample(op, op.volume, op.volume.type == DType::bf16 ? pool<Bf16> : pool<float>);
}

Kernel make_kernel(const PoolGradient& op) {
  return sample_by_sample(op, op.volume,
                          op.volume.type == DType::bf16 ? spread<Bf16> : spread<float>);
}

Kernel make_kernel(const Interleave& op) {
  return sample_by_sample(op, op.output,
                          op.output.type == DType::bf16 ? interleave<Bf16> : interleave<float>);
}

}  // namespace voxtrain::cpu
