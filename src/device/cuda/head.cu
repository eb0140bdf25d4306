// The way back through a head: one pass over its features gives their gradient and its weights'.
#include "head.cuh"

namespace voxtrain::cuda {
namespace {

/// `PartialSums` takes two outputs at a time.
constexpr int output_pairs = Head::most_outputs / 2;

struct WeightSums {
  __device__ PartialSums of(int pair) const {
    return {first.data + pair * pair_floats, first.pitch, first.blocks};
  }

  PartialSums first;
  std::int64_t pair_floats;
};

template <class T, int pairs>
struct ThroughHead {
  __device__ void operator()() const {
    head.share_weights();
    const Packed<T>& features = head.features;
    const int pack = features.own_pack();
    struct Loaded {
      Pack<T> values;
      Pack<T> incoming;
    };
    LaneSums sums[pairs];
    features.template walk<pairs == output_pairs ? 1 : Packed<T>::most_in_flight>(
        [&](std::int64_t voxel) {
          return Loaded{features.at(voxel, pack), of_logits.at(voxel, 0)};
        },
        [&](std::int64_t voxel, const Loaded& loaded) {
          Lanes outgoing{};
          VOXTRAIN_UNROLL
          for (int output = 0; output < 2 * pairs; ++output) {
            if (output >= head.outputs) continue;
            const float incoming = widen(loaded.incoming.lanes[output]);
            const Pack<float> weights = head.weights_of(output, pack);
            Lanes& own = output % 2 == 0 ? sums[output / 2].first : sums[output / 2].second;
            for_each_lane([&](int lane) {
              outgoing[lane] += incoming * weights.lanes[lane];
              own[lane] += incoming * widen(loaded.values.lanes[lane]);
            });
          }
          of_features.at(voxel, pack) = make_pack<T>([&](int lane) { return outgoing[lane]; });
        });
    VOXTRAIN_UNROLL
    for (int pair = 0; pair < pairs; ++pair) {
      partial.of(pair).put(sums[pair]);
      __syncthreads();  // before the next pair overwrites what they exchange
    }
  }

  HeadOperands<T> head;
  Packed<T> of_logits;
  Packed<T> of_features;
  WeightSums partial;
};

/// A block for each channel, and a job for each pair of outputs.
struct AddWeightTotals {
  __device__ void operator()() const {
    SumPair total{};
    for (int sample = 0; sample < samples; ++sample) {
      const SumPair part = partial.of(job_index()).total(sample, block_index());
      total = {total.first + part.first, total.second + part.second};
    }
    const int output = 2 * job_index() + thread_index();
    if (thread_index() < 2 && output < outputs)
      totals[output * block_count() + block_index()] +=
          static_cast<float>(thread_index() == 0 ? total.first : total.second);
  }

  WeightSums partial;
  int samples;
  int outputs;
  float* totals;
};

template <class T, int pairs>
Kernel through_head(const HeadLossGradient& op, const Launcher& launcher) {
  const Tensor& features = op.head.features;
  const int blocks = walking_blocks(launcher, features);
  const auto pair_floats = static_cast<std::int64_t>(PartialSums::floats(features, blocks));
  WorkspaceLayout workspace;
  const auto sums = workspace.reserve<float>(pairs * pair_floats);
  return {workspace.bytes(), [=](const Memory& memory) {
            const WeightSums partial{{sums.in(memory), features.pitch, blocks}, pair_floats};
            launch(launcher, blocks, features.batch,
                   ThroughHead<T, pairs>{{op.head, memory},
                                         {memory, op.gradient},
                                         {memory, op.gradients.features},
                                         partial});
            launch(launcher, features.channels, divide_up(op.logits.channels, 2),
                   AddWeightTotals{partial, features.batch, op.logits.channels,
                                   memory.at<float>(op.gradients.weights)});
          }};
}

}  // namespace

Kernel make_kernel(const HeadLoss& op, const Launcher& launcher) {
  return op.members.exists() ? head_region_loss(op, launcher) : head_softmax_loss(op, launcher);
}

Kernel make_kernel(const HeadLossGradient& op, const Launcher& launcher) {
  // With half the sums, a thread has registers to spare for more loads.
  const Kernel head = with_activation_type(op.logits.type, [&]<class T>(T) {
    return op.logits.channels <= output_pairs ? through_head<T, output_pairs / 2>(op, launcher)
                                              : through_head<T, output_pairs>(op, launcher);
  });
  return in_turn({op.members.exists()
                      ? make_kernel(RegionLossGradient{op, op.gradient}, launcher)
                      : make_kernel(SegmentationLossGradient{op, op.gradient}, launcher),
                  make_kernel(BiasGradient{op.gradient, op.gradients.bias}, launcher), head});
}

}  // namespace voxtrain::cuda
