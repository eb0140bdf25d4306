// What the kernels of both losses share.
#pragma once

#include "packs.cuh"
#include "voxtrain/graph/layer_maths.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain::cuda {

/// Calls `body(label, logit)` for each class of a voxel.
template <class T, class Body>
__device__ void for_each_logit(const Packed<T>& logits, std::int64_t voxel, const Body& body) {
  for (int index = 0; index < logits.packs; ++index) {
    const Pack<T> pack = logits.at(voxel, index);
    for_each_lane([&](int lane) {
      const int label = index * pack_channels + lane;
      if (label < logits.channels) body(label, widen(pack.lanes[lane]));
    });
  }
}

template <class T>
struct LossOperands {
  LossOperands(const Segmentation& op, const Memory& memory)
      : logits(memory, op.logits),
        labels(memory.at<Label>(op.labels)),
        sums(memory.at<DiceSums>(op.sums)),
        logit_extent(op.logits.extent),
        label_extent(op.labels.extent),
        weight(op.weight),
        dice_weight(op.dice_weight),
        objective(op.objective),
        thresholds(memory.if_any<float>(op.thresholds)),
        all_emphases(Emphasis::of(op, memory)) {}

  __device__ float threshold() const { return thresholds != nullptr ? thresholds[job_index()] : 0; }
  /// See `Objective`.
  __device__ float term(float error, int output) const {
    return emphasis()[output] * objective.term(error, threshold());
  }
  __device__ Emphasis emphasis() const {
    return all_emphases.of_sample(job_index(), logits.channels);
  }
  __device__ DiceSums* own_sums() const { return sums + job_index() * (logits.channels + 1); }

  __device__ int label_at(std::int64_t voxel) const {
    return labels[job_index() * voxels(label_extent) +
                  label_voxel(voxel, logit_extent, label_extent)];
  }

  Packed<T> logits;
  const Label* labels;
  DiceSums* sums;
  Extent logit_extent;
  Extent label_extent;
  float weight;
  float dice_weight;
  Objective objective;
  float* thresholds;
  Emphasis all_emphases;
};

/// A block for each class of each sample.
struct FindDiceSums {
  __device__ void operator()() const {
    const SumPair total = partial.total(job_index(), block_index());
    if (thread_index() == 0)
      sums[job_index() * (block_count() + 1) + block_index()] = {static_cast<float>(total.first),
                                                                 static_cast<float>(total.second)};
  }

  PartialSums partial;
  DiceSums* sums;
};

/// Room for a slope of each class.
static __device__ inline DiceSlope* shared_slopes() {
  static_assert(max_classes <= block_threads);
  __shared__ float slopes[2 * block_threads];
  return reinterpret_cast<DiceSlope*>(slopes);
}

}  // namespace voxtrain::cuda
