// Channels-last tensors, eight channels at a time. A thread keeps to one pack of channels, so its
// constants stay in registers, and a block reads whole voxels side by side.
#pragma once

#include <cuda_bf16.h>

#include <array>

#include "launch.cuh"

namespace voxtrain::cuda {

using Lanes = std::array<float, pack_channels>;

template <class T>
struct alignas(16) Pack {
  T lanes[pack_channels];
};

/// Calls `body(lane)` for each channel of a pack.
template <class Body>
__device__ void for_each_lane(const Body& body) {
  VOXTRAIN_UNROLL
  for (int lane = 0; lane < pack_channels; ++lane) body(lane);
}

template <class T, class OfLane>
__device__ Pack<T> make_pack(const OfLane& of_lane) {
  Pack<T> pack;
  for_each_lane([&](int lane) {
    if constexpr (std::is_same_v<T, Bf16>) {
      pack.lanes[lane] = {
          __bfloat16_as_ushort(__float2bfloat16_rn(of_lane(lane)))};  // one instruction
    } else {
      pack.lanes[lane] = of_lane(lane);
    }
  });
  return pack;
}

/// An activation on the device. Inside a kernel, the sample is the job.
template <class T>
struct Packed {
  static constexpr int most_in_flight = 8 / sizeof(T);

  Packed(const Memory& memory, const Tensor& tensor)
      : data(memory.at<Pack<T>>(tensor)),
        voxels(tensor.voxels()),
        packs(tensor.pitch / pack_channels),
        channels(tensor.channels) {}

  __device__ Pack<T>& at(std::int64_t voxel, int pack) const {
    return data[(job_index() * voxels + voxel) * packs + pack];
  }
  __device__ float value(std::int64_t voxel, int channel) const {
    return widen(at(voxel, channel / pack_channels).lanes[channel % pack_channels]);
  }

  /// The pack of each voxel that this thread works on.
  __device__ int own_pack() const { return thread_index() % packs; }

  /// `of_channel(channel)` for this thread's channels, and zero for padding.
  template <class OfChannel>
  __device__ Lanes own_lanes(const OfChannel& of_channel) const {
    Lanes lanes;
    for_each_lane([&](int lane) {
      const int channel = own_pack() * pack_channels + lane;
      lanes[lane] = channel < channels ? of_channel(channel) : 0.0F;
    });
    return lanes;
  }

  /// Calls `use(voxel, load(voxel))` for this thread's voxels. Several loads are issued before any
  /// is used, to keep enough bytes in flight.
  template <int in_flight = most_in_flight, class Load, class Use>
  __device__ void walk(const Load& load, const Use& use) const {
    const int rows = block_threads / packs;
    if (thread_index() >= rows * packs) return;
    const std::int64_t step = std::int64_t{block_count()} * rows;
    std::int64_t voxel = std::int64_t{block_index()} * rows + thread_index() / packs;
    for (; voxel + (in_flight - 1) * step < voxels; voxel += in_flight * step) {
      decltype(load(voxel)) loaded[in_flight];
      VOXTRAIN_UNROLL
      for (int i = 0; i < in_flight; ++i) loaded[i] = load(voxel + i * step);
      VOXTRAIN_UNROLL
      for (int i = 0; i < in_flight; ++i) use(voxel + i * step, loaded[i]);
    }
    for (; voxel < voxels; voxel += step) use(voxel, load(voxel));
  }

  /// With this tensor's own pack as what is loaded.
  template <class Use>
  __device__ void walk(const Use& use) const {
    walk([this](std::int64_t voxel) { return at(voxel, own_pack()); }, use);
  }

  Pack<T>* data;
  std::int64_t voxels;
  int packs;
  int channels;
};

/// The blocks for each sample in a kernel that walks `tensor`.
inline int walking_blocks(const Launcher& launcher, const Tensor& tensor) {
  return blocks_for(launcher, tensor.voxels(), tensor.batch,
                    4 * (block_threads / (tensor.pitch / pack_channels)));
}

/// Two sums for each of a thread's channels.
struct LaneSums {
  Lanes first{};
  Lanes second{};
};

struct SumPair {
  double first;
  double second;
};

static __device__ inline float* lane_exchange() {
  __shared__ float values[2 * pack_channels * (block_threads + 1)];
  return values;
}

/// Each walking block's two sums for each channel, in the workspace as [sample][channel][block]{2}.
struct PartialSums {
  static std::size_t floats(const Tensor& tensor, int blocks) {
    return std::size_t{2} * tensor.batch * tensor.pitch * blocks;
  }

  /// Every thread of a walking block must call this.
  __device__ void put(const LaneSums& sums) const {
    constexpr int row = block_threads + 1;  // so that a column's values are in different banks
    const int packs = pitch / pack_channels;
    const int in_warp = thread_index() % warp_threads;
    float* exchange = lane_exchange();
    const auto offer = [&](int which, float value) {
      // Threads a multiple of `packs` apart hold the same channels; a warp's first `packs` gather
      // theirs.
      for (int distance = packs; distance < warp_threads; distance *= 2) {
        const float other = __shfl_down_sync(whole_warp, value, distance);
        if (in_warp + distance < warp_threads) value += other;
      }
      exchange[which * row + thread_index()] = in_warp < packs ? value : 0;
    };
    for_each_lane([&](int lane) {
      offer(2 * lane, sums.first[lane]);
      offer(2 * lane + 1, sums.second[lane]);
    });
    __syncthreads();
    for (int entry = thread_index(); entry < 2 * pitch; entry += block_threads) {
      float total = 0;
      for (int thread = entry / (2 * pack_channels); thread < block_threads; thread += packs)
        total += exchange[entry % (2 * pack_channels) * row + thread];
      of(job_index(), entry / 2)[2 * block_index() + entry % 2] = total;
    }
  }

  /// Over `count` channels from `channel` on. Every thread of a block must call this.
  __device__ SumPair total(int sample, int channel, int count = 1) const {
    const float* pairs = of(sample, channel);
    return {block_total(count * blocks, [&](std::int64_t i) { return pairs[2 * i]; }),
            block_total(count * blocks, [&](std::int64_t i) { return pairs[2 * i + 1]; })};
  }

  __device__ float* of(std::int64_t sample, int channel) const {
    return data + 2 * (sample * pitch + channel) * blocks;
  }

  float* data;
  int pitch;
  int blocks;
};

/// Room in the workspace for the partial sums of a walk over one tensor.
class PartialSumsPlan {
 public:
  PartialSumsPlan(const Launcher& launcher, const Tensor& tensor, WorkspaceLayout& workspace)
      : blocks(walking_blocks(launcher, tensor)),
        pitch_(tensor.pitch),
        part_(workspace.reserve<float>(PartialSums::floats(tensor, blocks))) {}

  [[nodiscard]] PartialSums in(const Memory& memory) const {
    return {part_.in(memory), pitch_, blocks};
  }

  int blocks;

 private:
  int pitch_;
  WorkspaceLayout::Part<float> part_;
};

}  // namespace voxtrain::cuda
