// Operations that only move values among channels, or add to them.
#include <cstring>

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
void bias_gradient(const BiasGradient& op, const Memory& memory, ChannelSums* sums, int sample) {
  const Rows rows(op.gradient);
  const T* gradient = memory.at<T>(op.gradient) + sample * rows.elements();
  rows.sum(sums, [gradient](std::int64_t element, int /*lane*/) {
    return SumPair{widen(gradient[element])};
  });
  for (int channel = 0; channel < op.gradient.channels; ++channel) {
    memory.at<float>(op.bias_gradient)[channel] += static_cast<float>(sums[channel].first);
  }
}

template <class T>
void pool(const Pool& op, const Memory& memory, ChannelSums* sums, int sample) {
  const Rows rows(op.volume);
  const T* values = memory.at<T>(op.volume) + sample * rows.elements();
  rows.sum(sums, [values](std::int64_t element, int /*lane*/) {
    return SumPair{widen(values[element])};
  });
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

/// Calls `copy(place in the joined tensor, place in a part, bytes)` for both parts of each voxel.
template <class Copy>
Kernel over_pair(const ChannelPair& op, Copy copy) {
  return {.run = [op, copy](const Memory& memory) {
    const std::size_t first_bytes = op.first.channels * size_of(op.first.type);
    const std::size_t second_bytes = op.second.channels * size_of(op.second.type);
    parallel_blocks(
        op.joined.batch * op.joined.voxels(), block_elements / op.joined.channels,
        [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t voxel = begin; voxel < end; ++voxel) {
            std::byte* joined = memory.at(op.joined) + voxel * (first_bytes + second_bytes);
            copy(joined, memory.at(op.first) + voxel * first_bytes, first_bytes);
            copy(joined + first_bytes, memory.at(op.second) + voxel * second_bytes, second_bytes);
          }
        });
  }};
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
  return over_pair(op, [](std::byte* joined, const std::byte* part, std::size_t bytes) {
    std::memcpy(joined, part, bytes);
  });
}

Kernel make_kernel(const Split& op) {
  return over_pair(op, [](const std::byte* joined, std::byte* part, std::size_t bytes) {
    std::memcpy(part, joined, bytes);
  });
}

Kernel make_kernel(const Interleave& op) {
  return sample_by_sample(op, op.output,
                          op.output.type == DType::bf16 ? interleave<Bf16> : interleave<float>);
}

}  // namespace voxtrain::cpu
