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
    memory.at<float>(op.bias_gradient)[channel] += static_cast<float>(sums[channel].first);
  }
}

template <class T>
void pool(const Pool& op, const Memory& memory, ChannelSums* sums, int sample) {
  sum_channels<T>(op.volume, memory, sums, sample);
  for (int channel = 0; channel < op.means.channels; ++channel) {
    memory.at<T>(op.means)[sample * op.means.channels + channel] = narrow<T>(
        static_cast<float>(sums[channel].first / static_cast<double>(op.volume.voxels())));
  }
}

template <class T>
void spread(const PoolGradient& op, const Memory& memory, ChannelSums* /*scratch*/, int sample) {
  const Rows rows(op.volume);
  T* gradient = memory.at<T>(op.volume) + sample * rows.elements();
  Lanes share;
  rows.fill(share, [&](int channel) {
    return widen(memory.at<T>(op.means)[sample * op.means.channels + channel]) /
           static_cast<float>(op.volume.voxels());
  });
  rows.for_each([gradient, &share](std::int64_t element, int lane) {
    gradient[element] = narrow<T>(share[lane]);
  });
}

/// Calls `body(first, second, joined)` with the channels of each voxel of a sample.
template <class T, class Body>
void for_each_voxel(const ChannelPair& op, const Memory& memory, int sample, const Body& body) {
  parallel_blocks(op.joined.voxels(), block_elements / op.joined.channels,
                  [&](std::int64_t begin, std::int64_t end) {
                    const auto start = [&](const Tensor& tensor) {
                      return memory.at<T>(tensor) +
                             (sample * tensor.voxels() + begin) * tensor.channels;
                    };
                    T* first = start(op.first);
                    T* second = start(op.second);
                    T* joined = start(op.joined);
                    for (std::int64_t i = 0; i < end - begin; ++i)
                      body(first + i * op.first.channels, second + i * op.second.channels,
                           joined + i * op.joined.channels);
                  });
}

template <class T>
void join(const Concat& op, const Memory& memory, ChannelSums* /*scratch*/, int sample) {
  const float* bias = memory.at<float>(op.bias);
  for_each_voxel<T>(op, memory, sample, [&](const T* first, const T* second, T* joined) {
    VOXTRAIN_INDEPENDENT
    for (int i = 0; i < op.first.channels; ++i) joined[i] = narrow<T>(widen(first[i]) + bias[i]);
    std::copy_n(second, op.second.channels, joined + op.first.channels);
  });
}

template <class T>
void split(const Split& op, const Memory& memory, ChannelSums* sums, int sample) {
  for_each_voxel<T>(op, memory, sample, [&](T* first, T* second, const T* joined) {
    std::copy_n(joined, op.first.channels, first);
    std::copy_n(joined + op.first.channels, op.second.channels, second);
  });
  bias_gradient<T>({op.first, op.bias}, memory, sums, sample);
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

Kernel make_kernel(const Concat& op) {
  return sample_by_sample(op, op.first, op.first.type == DType::bf16 ? join<Bf16> : join<float>);
}

Kernel make_kernel(const Split& op) {
  return sample_by_sample(op, op.first, op.first.type == DType::bf16 ? split<Bf16> : split<float>);
}

Kernel make_kernel(const Interleave& op) {
  return sample_by_sample(op, op.output,
                          op.output.type == DType::bf16 ? interleave<Bf16> : interleave<float>);
}

}  // namespace voxtrain::cpu
