// The operations that take a softmax over the classes: the loss, and sliding-window accumulation.
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "kernels.hpp"
#include "parallel.hpp"
#include "voxtrain/graph/layer_maths.hpp"
#include "voxtrain/graph/patch_maths.hpp"
#include "voxtrain/graph/vector_maths.hpp"

namespace voxtrain::cpu {
namespace {

constexpr int strip_voxels = 64;
constexpr std::int64_t block_voxels = 64 * std::int64_t{strip_voxels};

template <class T>
using StripOf = std::array<T, strip_voxels>;

/// The softmax of up to 64 consecutive voxels, transposed so that vectors run across voxels.
struct Strip {
  Strip(const Tensor& logits, const Memory& memory, std::int64_t first_voxel, int voxel_count,
        Readout readout = Readout::softmax)
      : count(voxel_count) {
    const int classes = logits.channels;
    largest.fill(-std::numeric_limits<float>::infinity());
    total.fill(0);
    with_activation_type(logits.type, [&]<class T>(T) {
      const T* first = memory.at<T>(logits) + first_voxel * classes;
      for (int label = 0; label < classes; ++label) {
        if (count < strip_voxels) probabilities[label].fill(0);
        for (int i = 0; i < voxel_count; ++i)
          probabilities[label][i] = widen(first[i * classes + label]);
      }
    });
    for (int label = 0; label < classes; ++label) {
      StripOf<float>& values = probabilities[label];
      for (int i = 0; i < strip_voxels; ++i)
        largest[i] = values[i] > largest[i] ? values[i] : largest[i];
      if (readout == Readout::sigmoid) std::ranges::transform(values, values.begin(), sigmoid);
    }
    if (readout != Readout::softmax) return;
    for (int label = 0; label < classes; ++label) {
      for (int i = 0; i < strip_voxels; ++i) {
        probabilities[label][i] = exp_of_negative(probabilities[label][i] - largest[i]);
        total[i] += probabilities[label][i];
      }
    }
    StripOf<float> inverse;
    for (int i = 0; i < strip_voxels; ++i) inverse[i] = 1 / total[i];
    for (int label = 0; label < classes; ++label) {
      for (int i = 0; i < strip_voxels; ++i) probabilities[label][i] *= inverse[i];
    }
  }

  /// How far the true logit of voxel `i` is below the largest. `first` is the strip's first voxel.
  [[nodiscard]] float shortfall(const Tensor& logits, const Memory& memory, std::int64_t first,
                                int i, int truth) const {
    const std::int64_t element = (first + i) * logits.channels + truth;
    return largest[i] - (logits.type == DType::bf16 ? widen(memory.at<Bf16>(logits)[element])
                                                    : memory.at<float>(logits)[element]);
  }

  int count;
  StripOf<float> largest;
  StripOf<float> total;
  std::array<StripOf<float>, max_classes> probabilities;
};

/// Calls `body(strip, its labels, its first voxel in the batch)` over [first, last) of a sample.
template <class Body>
void for_each_strip(const Segmentation& op, const Memory& memory, int sample, std::int64_t first,
                    std::int64_t last, const Body& body) {
  const Label* labels = memory.at<Label>(op.labels) + sample * op.labels.voxels();
  for (std::int64_t voxel = first; voxel < last; voxel += strip_voxels) {
    const std::int64_t in_batch = sample * op.logits.voxels() + voxel;
    Strip strip(op.logits, memory, in_batch,
                static_cast<int>(std::min<std::int64_t>(strip_voxels, last - voxel)));
    StripOf<int> truth{};
    for (int i = 0; i < strip.count; ++i)
      truth[i] = labels[label_voxel(voxel + i, op.logits.extent, op.labels.extent)];
    for (int i = 0; i < strip.count; ++i) {
      // With no probability and no true class, an ignored voxel adds nothing to any sum.
      for (int label = 0; truth[i] == ignored_label && label < op.logits.channels; ++label)
        strip.probabilities[label][i] = 0;
    }
    body(strip, truth, in_batch);
  }
}

struct ClassSums {
  double overlap = 0;
  double volume = 0;
  double cross_entropy = 0;
};

double sum_of_errors(const Segmentation& op, const Memory& memory, int sample, const Strip& strip,
                     const StripOf<int>& truth, std::int64_t voxel) {
  const float threshold = threshold_of(op, memory, sample);
  const Emphasis emphasis = emphasis_of(op, memory, sample);
  // The strip's totals are in [1, classes], so their product fits a double: one logarithm serves.
  double totals = 1;
  float rest = 0;
  for (int i = 0; i < strip.count; ++i) {
    if (truth[i] == ignored_label) continue;
    const float shortfall = strip.shortfall(op.logits, memory, voxel, i, truth[i]);
    if (op.objective.weighs_errors() || emphasis[truth[i]] != 1) {
      rest +=
          emphasis[truth[i]] * op.objective.term(std::log(strip.total[i]) + shortfall, threshold);
    } else {
      totals *= strip.total[i];
      rest += shortfall;
    }
  }
  return std::log(totals) + rest;
}

void find_sums(const SegmentationLoss& op, const Memory& memory, ClassSums* scratch, int sample) {
  const int classes = op.logits.channels;
  const std::int64_t count = op.logits.voxels();
  parallel_blocks(count, block_voxels, [&](std::int64_t first, std::int64_t last) {
    ClassSums* sums = scratch + first / block_voxels * classes;
    std::fill_n(sums, classes, ClassSums{});
    for_each_strip(op, memory, sample, first, last,
                   [&](const Strip& strip, const StripOf<int>& truth, std::int64_t voxel) {
                     sums[0].cross_entropy +=
                         sum_of_errors(op, memory, sample, strip, truth, voxel);
                     for (int label = 0; label < classes; ++label) {
                       float overlap = 0;
                       float volume = 0;
#pragma omp simd reduction(+ : overlap, volume)
                       for (int i = 0; i < strip.count; ++i) {
                         const float is_true = truth[i] == label ? 1.0F : 0.0F;
                         overlap += strip.probabilities[label][i] * is_true;
                         volume += op.objective.volume(strip.probabilities[label][i], is_true);
                       }
                       sums[label].overlap += overlap;
                       sums[label].volume += volume;
                     }
                   });
  });

  DiceSums* dice_sums = memory.at<DiceSums>(op.sums) + std::int64_t{sample} * (classes + 1);
  double cross_entropy = 0;
  for (int label = 0; label < classes; ++label) {
    ClassSums total;
    for (std::int64_t block = 0; block < divide_up(count, block_voxels); ++block) {
      const ClassSums& part = scratch[block * classes + label];
      total = {total.overlap + part.overlap, total.volume + part.volume,
               total.cross_entropy + part.cross_entropy};
    }
    dice_sums[label] = {static_cast<float>(total.overlap), static_cast<float>(total.volume)};
    cross_entropy += total.cross_entropy;
  }
  dice_sums[classes] = {static_cast<float>(cross_entropy), counted_voxels(dice_sums, classes)};
}

template <class T>
void write_gradient(const SegmentationLossGradient& op, const Memory& memory, int sample) {
  const int classes = op.logits.channels;
  std::array<DiceSlope, max_classes> slopes;
  const DiceSums* sums = memory.at<DiceSums>(op.sums) + std::int64_t{sample} * (classes + 1);
  const Emphasis emphasis = emphasis_of(op, memory, sample);
  const DiceTerm dice(op.objective, sums, 1, classes, op.dice_weight, emphasis);
  for (int label = 0; label < classes; ++label) slopes[label] = dice.slope(label);
  const float threshold = threshold_of(op, memory, sample);
  const float per_voxel = per_term(sums, classes);
  T* gradient = memory.at<T>(op.gradient);
  parallel_blocks(op.logits.voxels(), block_voxels, [&](std::int64_t first, std::int64_t last) {
    for_each_strip(
        op, memory, sample, first, last,
        [&](const Strip& strip, const StripOf<int>& truth, std::int64_t voxel) {
          const auto slope = [&](int label, int i) {
            return slopes[label].everywhere + (truth[i] == label ? slopes[label].where_true : 0.0F);
          };
          StripOf<float> of_error;
          of_error.fill(per_voxel);
          for (int i = 0; i < strip.count && op.objective.weighs_errors(); ++i) {
            if (truth[i] == ignored_label) continue;
            of_error[i] *= op.objective.slope(
                std::log(strip.total[i]) + strip.shortfall(op.logits, memory, voxel, i, truth[i]),
                threshold);
          }
          for (int i = 0; i < strip.count && op.emphasis.exists(); ++i)
            of_error[i] *= truth[i] == ignored_label ? 0 : emphasis[truth[i]];
          StripOf<float> mean_slope{};
          for (int label = 0; label < classes; ++label) {
            for (int i = 0; i < strip_voxels; ++i)
              mean_slope[i] += strip.probabilities[label][i] * slope(label, i);
          }
          for (int label = 0; label < classes; ++label) {
            StripOf<T> values;
            for (int i = 0; i < strip_voxels; ++i) {
              values[i] = narrow<T>(op.weight * logit_gradient(strip.probabilities[label][i],
                                                               truth[i] == label, slope(label, i),
                                                               mean_slope[i], of_error[i]));
            }
            for (int i = 0; i < strip.count; ++i)
              gradient[(voxel + i) * classes + label] = values[i];
          }
        });
  });
}

void accumulate_row(const AccumulateWindow& op, const Memory& memory,
                    const std::vector<float>& weights_along_x, std::int64_t row) {
  const Extent& patch = op.logits.extent;
  const WindowPlacement& window = *memory.at<WindowPlacement>(op.placement);
  const std::int64_t area = std::int64_t{window.volume[1]} * window.volume[2];
  const Extent in_patch = position_of(row * patch[2], patch);
  const auto [z, y, x0] = position_in_volume(window, patch, in_patch);
  if (!contains(window.volume, {z, y, 0})) return;
  const float row_weight =
      window_weight(in_patch[0], patch[0]) * window_weight(in_patch[1], patch[1]);
  float* line = memory.at<float>(op.canvas) + z % patch[0] * op.canvas.voxels() +
                offset_of({0, y, 0}, window.volume);
  // The part of the row that lies in the volume.
  const bool is_flipped = window.flipped[2] != 0;
  const int first = std::max(0, is_flipped ? x0 + 1 - window.volume[2] : -x0);
  const int end = std::min(patch[2], is_flipped ? x0 + 1 : window.volume[2] - x0);
  for (int x = first; x < end; x += strip_voxels) {
    const int count = std::min(strip_voxels, end - x);
    const Strip strip(op.logits, memory, row * patch[2] + x, count, op.readout);
    const float* weights = &weights_along_x[x];
    for (int label = 0; label < op.logits.channels; ++label) {
      float* sums = line + label * area + (is_flipped ? x0 - x : x0 + x);
      const StripOf<float>& values = strip.probabilities[label];
      if (is_flipped) {
        for (std::int64_t i = 0; i < count; ++i) sums[-i] += row_weight * weights[i] * values[i];
      } else {
        for (std::int64_t i = 0; i < count; ++i) sums[i] += row_weight * weights[i] * values[i];
      }
    }
  }
}

}  // namespace

Kernel make_kernel(const SegmentationLoss& op) {
  WorkspaceLayout workspace;
  const auto sums = workspace.reserve<ClassSums>(divide_up(op.logits.voxels(), block_voxels) *
                                                 op.logits.channels);
  return {workspace.bytes(), [=](const Memory& memory) {
            for (int sample = 0; sample < op.logits.batch; ++sample)
              find_sums(op, memory, sums.in(memory), sample);
          }};
}

Kernel make_kernel(const SegmentationLossGradient& op) {
  const auto write = op.logits.type == DType::bf16 ? write_gradient<Bf16> : write_gradient<float>;
  return {.run = [=](const Memory& memory) {
    for (int sample = 0; sample < op.logits.batch; ++sample) write(op, memory, sample);
  }};
}

Kernel make_kernel(const AddLoss& op) {
  return {.run = [op](const Memory& memory) {
    for (int sample = 0; sample < op.samples; ++sample)
      *memory.at<float>(op.loss) += op.weight * sample_loss(op, memory.at<DiceSums>(op.sums),
                                                            Emphasis::of(op, memory), sample);
  }};
}

Kernel make_kernel(const AccumulateWindow& op) {
  const Extent& patch = op.logits.extent;
  std::vector<float> weights_along_x(patch[2]);
  for (int x = 0; x < patch[2]; ++x) weights_along_x[x] = window_weight(x, patch[2]);
  return {.run = [=](const Memory& memory) {
    parallel_for(std::int64_t{patch[0]} * patch[1],
                 [&](std::int64_t row) { accumulate_row(op, memory, weights_along_x, row); });
  }};
}

}  // namespace voxtrain::cpu
