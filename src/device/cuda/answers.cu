// The loss of findings, numbers and hidden voxels, and hiding those.
#include <limits>

#include "packs.cuh"
#include "voxtrain/graph/answer_maths.hpp"

namespace voxtrain::cuda {
namespace {

constexpr float no_answer = std::numeric_limits<float>::quiet_NaN();

/// An activation, and a label for each of its values.
template <class T>
struct Labelled {
  Labelled(const Memory& memory, const Tensor& activation, const Tensor& its_labels,
           Emphasis weights = {})
      : values(memory, activation), labels(memory.at<float>(its_labels)), emphasis(weights) {}

  /// Of a lane of this thread's pack; null for padding.
  __device__ float* label(std::int64_t voxel, int lane) const {
    const int channel = values.own_pack() * pack_channels + lane;
    if (channel >= values.channels) return nullptr;
    return labels + (job_index() * values.voxels + voxel) * values.channels + channel;
  }

  __device__ float truth(std::int64_t voxel, int lane) const {
    const float* known = label(voxel, lane);
    return known != nullptr ? *known : no_answer;
  }

  __device__ float weight(int lane) const {
    const int channel = values.own_pack() * pack_channels + lane;
    return channel < values.channels ? emphasis.of_sample(job_index(), values.channels)[channel]
                                     : 0;
  }

  Packed<T> values;
  float* labels;
  Emphasis emphasis;
};

template <class T>
struct SumAnswerErrors {
  __device__ void operator()() const {
    float errors = 0;
    float known = 0;
    logits.values.walk([&](std::int64_t voxel, const Pack<T>& pack) {
      for_each_lane([&](int lane) {
        const float truth = logits.truth(voxel, lane);
        if (std::isnan(truth)) return;
        errors += logits.weight(lane) * answer_error(kind, widen(pack.lanes[lane]), truth);
        known += 1;
      });
    });
    const SumPair total{block_reduce(errors), block_reduce(known)};
    if (thread_index() == 0) block_sums[job_index() * block_count() + block_index()] = total;
  }

  Labelled<T> logits;
  AnswerError kind;
  SumPair* block_sums;
};

/// One block for each sample.
struct TotalAnswerErrors {
  __device__ void operator()() const {
    const SumPair* parts = block_sums + job_index() * blocks;
    const double errors = block_total(blocks, [&](int i) { return parts[i].first; });
    const double known = block_total(blocks, [&](int i) { return parts[i].second; });
    if (thread_index() == 0)
      sums[job_index()] = {static_cast<float>(errors), static_cast<float>(known)};
  }

  const SumPair* block_sums;
  int blocks;
  DiceSums* sums;
};

template <class T>
struct WriteAnswerGradient {
  __device__ void operator()() const {
    const float share = weight * per_term(sums + job_index(), 0);
    logits.values.walk([&](std::int64_t voxel, const Pack<T>& pack) {
      gradient.at(voxel, gradient.own_pack()) = make_pack<T>([&](int lane) {
        return share * logits.weight(lane) *
               answer_slope(kind, widen(pack.lanes[lane]), logits.truth(voxel, lane));
      });
    });
  }

  Labelled<T> logits;
  Packed<T> gradient;
  const DiceSums* sums;
  AnswerError kind;
  float weight;
};

template <class T>
struct MoveHiddenBlocks {
  __device__ void operator()() const {
    const std::uint64_t key = keys[job_index()];
    input.values.walk([&](std::int64_t voxel, const Pack<T>& pack) {
      const bool hides = is_hidden(key, place.whole, place.in_whole(position_of(voxel, extent)));
      for_each_lane([&](int lane) {
        if (float* label = input.label(voxel, lane))
          *label = hides ? widen(pack.lanes[lane]) : no_answer;
      });
      if (hides) input.values.at(voxel, input.values.own_pack()) = {};
    });
  }

  Labelled<T> input;
  const std::uint64_t* keys;
  Extent extent;
  Place place;
};

}  // namespace

Kernel make_kernel(const AnswerLoss& op, const Launcher& launcher) {
  const int samples = op.logits.batch;
  const int blocks = walking_blocks(launcher, op.logits);
  WorkspaceLayout workspace;
  const auto block_sums = workspace.reserve<SumPair>(std::size_t{1} * samples * blocks);
  return {workspace.bytes(), [=](const Memory& memory) {
            with_activation_type(op.logits.type, [&]<class T>(T) {
              launch(launcher, blocks, samples,
                     SumAnswerErrors<T>{{memory, op.logits, op.labels, Emphasis::of(op, memory)},
                                        op.error,
                                        block_sums.in(memory)});
            });
            launch(launcher, 1, samples,
                   TotalAnswerErrors{block_sums.in(memory), blocks, memory.at<DiceSums>(op.sums)});
          }};
}

Kernel make_kernel(const AnswerLossGradient& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    with_activation_type(op.logits.type, [&]<class T>(T) {
      launch(launcher, walking_blocks(launcher, op.logits), op.logits.batch,
             WriteAnswerGradient<T>{{memory, op.logits, op.labels, Emphasis::of(op, memory)},
                                    {memory, op.gradient},
                                    memory.at<DiceSums>(op.sums),
                                    op.error,
                                    op.weight});
    });
  }};
}

Kernel make_kernel(const HideBlocks& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    with_activation_type(op.input.type, [&]<class T>(T) {
      launch(launcher, walking_blocks(launcher, op.input), op.input.batch,
             MoveHiddenBlocks<T>{{memory, op.input, op.labels},
                                 memory.at<std::uint64_t>(op.keys),
                                 op.input.extent,
                                 op.place});
    });
  }};
}

}  // namespace voxtrain::cuda
