// A head's logits, worked out by the kernel that takes their loss.
#pragma once

#include "packs.cuh"

namespace voxtrain::cuda {

static_assert(Head::most_outputs == pack_channels);

static __device__ inline Pack<float>* shared_head_weights() {
  __shared__ Pack<float> weights[Head::most_outputs * Head::most_features / pack_channels];
  return weights;
}

template <class T>
struct HeadOperands {
  HeadOperands(const Head& head, const Memory& memory)
      : features(memory, head.features),
        weights(memory.at<float>(head.weights)),
        outputs(head.weights.batch) {}

  /// Every thread of the block must call this before `weights_of`.
  __device__ void share_weights() const {
    for (int i = thread_index(); i < outputs * features.packs; i += block_threads) {
      const int first = i % features.packs * pack_channels;
      const float* row = weights + i / features.packs * features.channels;
      shared_head_weights()[i] = make_pack<float>(
          [&](int lane) { return first + lane < features.channels ? row[first + lane] : 0; });
    }
    __syncthreads();
  }

  __device__ Pack<float> weights_of(int output, int pack) const {
    return shared_head_weights()[output * features.packs + pack];
  }

  Packed<T> features;
  const float* weights;
  int outputs;
};

/// It walks like the logits themselves, which are one pack wide, and writes them on the way.
template <class T>
struct HeadLogits {
  HeadLogits(const HeadLoss& op, const Memory& memory)
      : head(op.head, memory), bias(memory.at<float>(op.head.bias)), logits(memory, op.logits) {}

  /// Every thread of the block must call this.
  template <class Use>
  __device__ void walk(const Use& use) const {
    head.share_weights();
    const Lanes start = logits.own_lanes([&](int output) { return bias[output]; });
    for_each_item(logits.voxels, [&](std::int64_t voxel) {
      Lanes sums = start;
      for (int pack = 0; pack < head.features.packs; ++pack) {
        const Pack<T> features = head.features.at(voxel, pack);
        for_each_lane([&](int output) {
          if (output >= head.outputs) return;
          const Pack<float> weights = head.weights_of(output, pack);
          for_each_lane(
              [&](int lane) { sums[output] += weights.lanes[lane] * widen(features.lanes[lane]); });
        });
      }
      const Pack<T> rounded = make_pack<T>([&](int output) { return sums[output]; });
      logits.at(voxel, 0) = rounded;
      use(voxel, rounded);
    });
  }

  HeadOperands<T> head;
  const float* bias;
  Packed<T> logits;
};

}  // namespace voxtrain::cuda
