// The operations that take a softmax over the classes: the loss, and sliding-window accumulation.
#include <limits>

#include "head.cuh"
#include "logits.cuh"
#include "voxtrain/graph/layer_maths.hpp"
#include "voxtrain/graph/patch_maths.hpp"

namespace voxtrain::cuda {
namespace {

/// One voxel's softmax. Its logits are read again for each pass, from the L1 cache.
struct Softmax {
  template <class T>
  __device__ static Softmax of(const Packed<T>& logits, std::int64_t voxel) {
    float largest = -std::numeric_limits<float>::infinity();
    for_each_logit(logits, voxel, [&](int /*label*/, float logit) {
      largest = logit > largest ? logit : largest;
    });
    float total = 0;
    for_each_logit(logits, voxel,
                   [&](int /*label*/, float logit) { total += std::exp(logit - largest); });
    return {largest, 1 / total};
  }

  __device__ float probability(float logit) const {
    return std::exp(logit - largest) * inverse_total;
  }

  __device__ float error(float true_logit) const {
    return largest - true_logit - std::log(inverse_total);
  }

  float largest;
  float inverse_total;
};

/// A thread for each voxel. The softmaxes are kept, so that the classes' sums can be taken pack by
/// pack.
template <class T>
struct SumCrossEntropy {
  __device__ void operator()() const {
    float sum = 0;
    for_each_item(loss.logits.voxels, [&](std::int64_t voxel) {
      const Softmax softmax = softmaxes[job_index() * loss.logits.voxels + voxel] =
          Softmax::of(loss.logits, voxel);
      const int truth = loss.label_at(voxel);
      if (truth != ignored_label)
        sum += loss.term(softmax.error(loss.logits.value(voxel, truth)), truth);
    });
    const double total = block_reduce(sum);
    if (thread_index() == 0) block_sums[job_index() * block_count() + block_index()] = total;
  }

  LossOperands<T> loss;
  Softmax* softmaxes;
  double* block_sums;
};

template <class T>
struct SumOverlaps {
  __device__ void operator()() const {
    const int first = loss.logits.own_pack() * pack_channels;
    LaneSums sums;
    loss.logits.walk([&](std::int64_t voxel, const Pack<T>& logits) {
      const Softmax softmax = softmaxes[job_index() * loss.logits.voxels + voxel];
      const int truth = loss.label_at(voxel);
      if (truth == ignored_label) return;
      for_each_lane([&](int lane) {
        const float probability = first + lane < loss.logits.channels
                                      ? softmax.probability(widen(logits.lanes[lane]))
                                      : 0;
        sums.first[lane] += first + lane == truth ? probability : 0;
        sums.second[lane] += loss.objective.volume(probability, first + lane == truth ? 1 : 0);
      });
    });
    partial.put(sums);
  }

  LossOperands<T> loss;
  const Softmax* softmaxes;
  PartialSums partial;
};

/// Both of the above in one pass, which also works out the logits.
template <class T>
struct SumHeadLoss {
  __device__ void operator()() const {
    const int classes = loss.logits.channels;
    LaneSums sums;
    float cross_entropy = 0;
    head.walk([&](std::int64_t voxel, const Pack<T>& logits) {
      const int truth = loss.label_at(voxel);
      if (truth == ignored_label) return;
      float largest = widen(logits.lanes[0]);
      for_each_lane([&](int label) {
        const float logit = widen(logits.lanes[label]);
        largest = label < classes && logit > largest ? logit : largest;
      });
      Lanes powers{};
      float total = 0;
      float error = 0;
      for_each_lane([&](int label) {
        const float shortfall = largest - widen(logits.lanes[label]);
        if (label < classes) total += powers[label] = std::exp(-shortfall);
        error += label == truth ? shortfall : 0;
      });
      cross_entropy += loss.term(error + std::log(total), truth);
      const float inverse_total = 1 / total;
      for_each_lane([&](int label) {
        const float probability = powers[label] * inverse_total;
        sums.first[label] += label == truth ? probability : 0;
        sums.second[label] += loss.objective.volume(probability, label == truth ? 1 : 0);
      });
    });
    partial.put(sums);
    const double total = block_reduce(cross_entropy);
    if (thread_index() == 0) block_sums[job_index() * block_count() + block_index()] = total;
  }

  LossOperands<T> loss;
  HeadLogits<T> head;
  PartialSums partial;
  double* block_sums;
};

/// One block for each sample.
template <class T>
struct TotalCrossEntropy {
  __device__ void operator()() const {
    const int classes = loss.logits.channels;
    const double total =
        block_total(blocks, [&](int i) { return block_sums[job_index() * blocks + i]; });
    if (thread_index() == 0)
      loss.own_sums()[classes] = {static_cast<float>(total),
                                  counted_voxels(loss.own_sums(), classes)};
  }

  LossOperands<T> loss;
  const double* block_sums;
  int blocks;
};

/// One block.
struct AddSampleLosses {
  __device__ void operator()() const {
    const double sum = block_total(
        op.samples, [&](int sample) { return sample_loss(op, sums, emphasis, sample); });
    if (thread_index() == 0) *total += op.weight * static_cast<float>(sum);
  }

  AddLoss op;
  const DiceSums* sums;
  Emphasis emphasis;
  float* total;
};

template <class T>
struct WriteLogitGradient {
  __device__ void operator()() const {
    const int classes = loss.logits.channels;
    DiceSlope* slopes = shared_slopes();
    const DiceSums* sums = loss.own_sums();
    if (thread_index() < classes)
      slopes[thread_index()] =
          DiceTerm(loss.objective, sums, 1, classes, loss.dice_weight, loss.emphasis())
              .slope(thread_index());
    __syncthreads();
    const float per_voxel = per_term(sums, classes);
    for_each_item(gradient.voxels, [&](std::int64_t voxel) {
      const Softmax softmax = Softmax::of(loss.logits, voxel);
      const int truth = loss.label_at(voxel);
      const auto slope = [&](int label) {
        return slopes[label].everywhere + (label == truth ? slopes[label].where_true : 0);
      };
      float of_error = truth != ignored_label ? per_voxel * loss.emphasis()[truth] : 0;
      if (loss.objective.weighs_errors() && truth != ignored_label)
        of_error *=
            loss.objective.slope(softmax.error(loss.logits.value(voxel, truth)), loss.threshold());
      float mean_slope = 0;
      for_each_logit(loss.logits, voxel, [&](int label, float logit) {
        mean_slope += softmax.probability(logit) * slope(label);
      });
      for (int index = 0; index < gradient.packs; ++index) {
        const Pack<T> logits = loss.logits.at(voxel, index);
        gradient.at(voxel, index) = make_pack<T>([&](int lane) {
          const int label = index * pack_channels + lane;
          if (label >= classes || truth == ignored_label) return 0.0F;
          return loss.weight * logit_gradient(softmax.probability(widen(logits.lanes[lane])),
                                              label == truth, slope(label), mean_slope, of_error);
        });
      }
    });
  }

  LossOperands<T> loss;
  Packed<T> gradient;
};

template <class T>
struct AddWindow {
  __device__ void operator()() const {
    const WindowPlacement window = *placement;
    const std::int64_t area = std::int64_t{window.volume[1]} * window.volume[2];
    for_each_item(logits.voxels, [&](std::int64_t voxel) {
      const Extent at = position_of(voxel, patch);
      const Extent place = position_in_volume(window, patch, at);
      if (!contains(window.volume, place)) return;
      const float weight = window_weight(at[0], patch[0]) * window_weight(at[1], patch[1]) *
                           window_weight(at[2], patch[2]);
      const Softmax softmax = Softmax::of(logits, voxel);
      float* scores = canvas + place[0] % patch[0] * slice_floats +
                      offset_of({0, place[1], place[2]}, window.volume);
      for_each_logit(logits, voxel, [&](int label, float logit) {
        const float own = readout == Readout::sigmoid ? sigmoid(logit) : logit;
        scores[label * area] +=
            weight * (readout == Readout::softmax ? softmax.probability(logit) : own);
      });
    });
  }

  Packed<T> logits;
  Extent patch;
  const WindowPlacement* placement;
  float* canvas;
  std::int64_t slice_floats;
  Readout readout;
};

template <class T>
Kernel loss_kernel(const SegmentationLoss& op, const Launcher& launcher) {
  const int samples = op.logits.batch;
  const int blocks = blocks_for(launcher, op.logits.voxels(), samples);
  WorkspaceLayout workspace;
  const auto softmaxes = workspace.reserve<Softmax>(samples * op.logits.voxels());
  const auto block_sums = workspace.reserve<double>(std::size_t{1} * samples * blocks);
  const PartialSumsPlan sums(launcher, op.logits, workspace);
  return {workspace.bytes(), [=](const Memory& memory) {
            const LossOperands<T> loss(op, memory);
            launch(launcher, blocks, samples,
                   SumCrossEntropy<T>{loss, softmaxes.in(memory), block_sums.in(memory)});
            launch(launcher, sums.blocks, samples,
                   SumOverlaps<T>{loss, softmaxes.in(memory), sums.in(memory)});
            launch(launcher, op.logits.channels, samples, FindDiceSums{sums.in(memory), loss.sums});
            launch(launcher, 1, samples, TotalCrossEntropy<T>{loss, block_sums.in(memory), blocks});
          }};
}

template <class T>
Kernel head_loss_kernel(const HeadLoss& op, const Launcher& launcher) {
  const int samples = op.logits.batch;
  WorkspaceLayout workspace;
  const PartialSumsPlan sums(launcher, op.logits, workspace);
  const auto block_sums = workspace.reserve<double>(std::size_t{1} * samples * sums.blocks);
  return {workspace.bytes(), [=](const Memory& memory) {
            const LossOperands<T> loss(op, memory);
            launch(launcher, sums.blocks, samples,
                   SumHeadLoss<T>{loss, {op, memory}, sums.in(memory), block_sums.in(memory)});
            launch(launcher, op.logits.channels, samples, FindDiceSums{sums.in(memory), loss.sums});
            launch(launcher, 1, samples,
                   TotalCrossEntropy<T>{loss, block_sums.in(memory), sums.blocks});
          }};
}

template <class T>
Kernel gradient_kernel(const SegmentationLossGradient& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    launch(launcher, blocks_for(launcher, op.logits.voxels(), op.logits.batch), op.logits.batch,
           WriteLogitGradient<T>{{op, memory}, {memory, op.gradient}});
  }};
}

template <class T>
Kernel window_kernel(const AccumulateWindow& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    launch(launcher, blocks_for(launcher, op.logits.voxels()), 1,
           AddWindow<T>{{memory, op.logits},
                        op.logits.extent,
                        memory.at<WindowPlacement>(op.placement),
                        memory.at<float>(op.canvas),
                        op.canvas.voxels(),
                        op.readout});
  }};
}

}  // namespace

Kernel make_kernel(const SegmentationLoss& op, const Launcher& launcher) {
  return op.logits.type == DType::bf16 ? loss_kernel<Bf16>(op, launcher)
                                       : loss_kernel<float>(op, launcher);
}

Kernel head_softmax_loss(const HeadLoss& op, const Launcher& launcher) {
  return op.logits.type == DType::bf16 ? head_loss_kernel<Bf16>(op, launcher)
                                       : head_loss_kernel<float>(op, launcher);
}

Kernel make_kernel(const SegmentationLossGradient& op, const Launcher& launcher) {
  return op.logits.type == DType::bf16 ? gradient_kernel<Bf16>(op, launcher)
                                       : gradient_kernel<float>(op, launcher);
}

Kernel make_kernel(const AddLoss& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    launch(launcher, 1, 1,
           AddSampleLosses{op, memory.at<DiceSums>(op.sums), Emphasis::of(op, memory),
                           memory.at<float>(op.loss)});
  }};
}

Kernel make_kernel(const AccumulateWindow& op, const Launcher& launcher) {
  return op.logits.type == DType::bf16 ? window_kernel<Bf16>(op, launcher)
                                       : window_kernel<float>(op, launcher);
}

}  // namespace voxtrain::cuda
