// The loss of overlapping regions.
#include "head.cuh"
#include "logits.cuh"

namespace voxtrain::cuda {
namespace {

template <class T>
struct RegionOperands : LossOperands<T> {
  RegionOperands(const Regions& op, const Memory& memory)
      : LossOperands<T>(op, memory),
        members(memory.at<std::uint8_t>(op.members)),
        regions(op.logits.channels) {}

  __device__ bool counts(int region, int label) const {
    return label != ignored_label && region < regions && this->emphasis()[region] > 0;
  }
  __device__ bool holds(int region, int label) const {
    return members[label * regions + region] != 0;
  }

  const std::uint8_t* members;
  int regions;
};

/// `Source` is the logits, or the head that gives them.
template <class T, class Source>
struct SumRegions {
  __device__ void operator()() const {
    const int first = loss.logits.own_pack() * pack_channels;
    LaneSums sums;
    float cross_entropy = 0;
    float terms = 0;
    source.walk([&](std::int64_t voxel, const Pack<T>& logits) {
      const int label = loss.label_at(voxel);
      for_each_lane([&](int lane) {
        if (!loss.counts(first + lane, label)) return;
        const float logit = widen(logits.lanes[lane]);
        const float probability = sigmoid(logit);
        const bool is_true = loss.holds(first + lane, label);
        sums.first[lane] += is_true ? probability : 0;
        sums.second[lane] += loss.objective.volume(probability, is_true ? 1 : 0);
        cross_entropy += loss.term(binary_cross_entropy(logit, is_true), first + lane);
        terms += 1;
      });
    });
    partial.put(sums);
    const SumPair total{block_reduce(cross_entropy), block_reduce(terms)};
    if (thread_index() == 0) block_sums[job_index() * block_count() + block_index()] = total;
  }

  RegionOperands<T> loss;
  Source source;
  PartialSums partial;
  SumPair* block_sums;
};

/// One block for each sample.
template <class T>
struct TotalRegionErrors {
  __device__ void operator()() const {
    const SumPair* parts = block_sums + job_index() * blocks;
    const double cross_entropy = block_total(blocks, [&](int i) { return parts[i].first; });
    const double terms = block_total(blocks, [&](int i) { return parts[i].second; });
    if (thread_index() == 0)
      loss.own_sums()[loss.regions] = {static_cast<float>(cross_entropy),
                                       static_cast<float>(terms)};
  }

  RegionOperands<T> loss;
  const SumPair* block_sums;
  int blocks;
};

template <class T>
struct WriteRegionGradient {
  __device__ void operator()() const {
    const DiceSums* sums = loss.own_sums();
    DiceSlope* slopes = shared_slopes();
    if (thread_index() < loss.regions)
      slopes[thread_index()] =
          DiceTerm(loss.objective, sums, 0, loss.regions, 1, loss.emphasis()).slope(thread_index());
    __syncthreads();
    const float of_error = per_term(sums, loss.regions);
    const int first = gradient.own_pack() * pack_channels;
    loss.logits.walk([&](std::int64_t voxel, const Pack<T>& logits) {
      const int label = loss.label_at(voxel);
      gradient.at(voxel, gradient.own_pack()) = make_pack<T>([&](int lane) {
        const int region = first + lane;
        if (!loss.counts(region, label)) return 0.0F;
        const float logit = widen(logits.lanes[lane]);
        const bool is_true = loss.holds(region, label);
        return loss.weight *
               region_logit_gradient(
                   logit, is_true, slopes[region],
                   loss.emphasis()[region] * of_error *
                       region_term_slope(loss.objective, loss.threshold(), logit, is_true));
      });
    });
  }

  RegionOperands<T> loss;
  Packed<T> gradient;
};

template <class T>
Packed<T> logits_of(const RegionLoss& op, const Memory& memory) {
  return {memory, op.logits};
}

template <class T>
HeadLogits<T> logits_of(const HeadLoss& op, const Memory& memory) {
  return {op, memory};
}

template <class T, class Loss>
Kernel region_loss_kernel(const Loss& op, const Launcher& launcher) {
  const int samples = op.logits.batch;
  WorkspaceLayout workspace;
  const PartialSumsPlan sums(launcher, op.logits, workspace);
  const auto block_sums = workspace.reserve<SumPair>(std::size_t{1} * samples * sums.blocks);
  return {workspace.bytes(), [=](const Memory& memory) {
            const RegionOperands<T> loss(op, memory);
            auto source = logits_of<T>(op, memory);
            launch(launcher, sums.blocks, samples,
                   SumRegions<T, decltype(source)>{loss, source, sums.in(memory),
                                                   block_sums.in(memory)});
            launch(launcher, loss.regions, samples, FindDiceSums{sums.in(memory), loss.sums});
            launch(launcher, 1, samples,
                   TotalRegionErrors<T>{loss, block_sums.in(memory), sums.blocks});
          }};
}

}  // namespace

Kernel make_kernel(const RegionLoss& op, const Launcher& launcher) {
  return op.logits.type == DType::bf16 ? region_loss_kernel<Bf16>(op, launcher)
                                       : region_loss_kernel<float>(op, launcher);
}

Kernel head_region_loss(const HeadLoss& op, const Launcher& launcher) {
  return op.logits.type == DType::bf16 ? region_loss_kernel<Bf16>(op, launcher)
                                       : region_loss_kernel<float>(op, launcher);
}

Kernel make_kernel(const RegionLossGradient& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    with_activation_type(op.logits.type, [&]<class T>(T) {
      launch(launcher, walking_blocks(launcher, op.logits), op.logits.batch,
             WriteRegionGradient<T>{{op, memory}, {memory, op.gradient}});
    });
  }};
}

}  // namespace voxtrain::cuda
