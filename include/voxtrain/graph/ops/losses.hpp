// The loss: per sample, mean cross-entropy minus the mean soft Dice of the foreground classes,
// over the voxels that are not ignored. A classifier's is that of one voxel, without Dice.
// The `Objective` can change either part. Its value and its gradient follow from a few sums, which
// the parts of a sample can add up.
#pragma once

#include <array>
#include <string_view>

#include "voxtrain/graph/objective.hpp"
#include "voxtrain/graph/tensor.hpp"

namespace voxtrain {

struct Segmentation {
  static constexpr float smoothing = 1e-5F;
  Tensor logits;
  Tensor labels;  ///< at full resolution; coarser logits are held to every n-th label
  /// fp32 [sample][class]{overlap, predicted + true volume}, written going forward. A sample's end
  /// with one more pair: its cross-entropy, and how many terms that has.
  Tensor sums;
  float weight = 1;
  float dice_weight = 1;
  Objective objective;
  Tensor thresholds;  ///< fp32 [sample], if only the hardest errors count
  /// fp32 [sample][output], if outputs do not all weigh 1. It is 0 for one that was not drawn.
  Tensor emphasis;
};

struct SegmentationLoss : Segmentation {
  static constexpr std::string_view name = "loss";

  [[nodiscard]] auto reads() const { return std::array{logits, labels, thresholds, emphasis}; }
  [[nodiscard]] auto writes() const { return std::array{sums}; }
};

struct SegmentationLossGradient : Segmentation {
  static constexpr std::string_view name = "loss gradient";
  Tensor gradient;

  [[nodiscard]] auto reads() const {
    return std::array{logits, labels, thresholds, emphasis, sums};
  }
  [[nodiscard]] auto writes() const { return std::array{gradient}; }
};

/// The same for regions that may overlap: each has a sigmoid, and none is the background.
struct Regions : Segmentation {
  Tensor members;  ///< u8 [label][region]: 1 where the label is part of the region
};

struct RegionLoss : Regions {
  static constexpr std::string_view name = "region loss";

  [[nodiscard]] auto reads() const {
    return std::array{logits, labels, thresholds, emphasis, members};
  }
  [[nodiscard]] auto writes() const { return std::array{sums}; }
};

struct RegionLossGradient : Regions {
  static constexpr std::string_view name = "region loss gradient";
  Tensor gradient;

  [[nodiscard]] auto reads() const {
    return std::array{logits, labels, thresholds, emphasis, sums, members};
  }
  [[nodiscard]] auto writes() const { return std::array{gradient}; }
};

/// loss += weight × the sum of the samples' losses
struct AddLoss {
  static constexpr std::string_view name = "add loss";
  Tensor sums;
  Tensor loss;
  int samples = 1;
  int outputs = 1;
  int first_counted = 0;  ///< in the Dice term
  float weight = 1;
  float dice_weight = 1;
  Objective objective;
  Tensor emphasis;

  [[nodiscard]] auto reads() const { return std::array{sums, loss, emphasis}; }
  [[nodiscard]] auto writes() const { return std::array{loss}; }
};

/// For a loss that has `thresholds`, the errors of some voxels of the whole sample. Those that lie
/// outside this part of it get zero. There are `members` if it is a loss of regions.
struct PollErrors : Regions {
  static constexpr std::string_view name = "poll errors";
  Tensor errors;  ///< fp32 [sample][voxel][region]
  Place place;    ///< of the logits

  [[nodiscard]] int polled() const {
    return static_cast<int>(std::min<std::int64_t>(voxels(place.whole), most_polled_voxels));
  }
  [[nodiscard]] int errors_per_voxel() const { return members.exists() ? logits.channels : 1; }
  [[nodiscard]] auto reads() const { return std::array{logits, labels, members, emphasis}; }
  [[nodiscard]] auto writes() const { return std::array{errors}; }
};

struct FindThresholds {
  static constexpr std::string_view name = "hardest errors";
  Tensor errors;
  Tensor thresholds;
  float share = 1;

  [[nodiscard]] auto reads() const { return std::array{errors}; }
  [[nodiscard]] auto writes() const { return std::array{thresholds}; }
};

/// A 1×1×1 convolution with a bias, and few enough outputs for a thread to hold a voxel's logits.
struct Head {
  static constexpr int most_outputs = gpu_channel_multiple;
  static constexpr int most_features = 512;
  Tensor features;
  Tensor weights;
  Tensor bias;
};

/// Writes the head's `logits` and takes their `sums`: those of regions if there are `members`.
struct HeadLoss : Regions {
  static constexpr std::string_view name = "head + loss";
  Head head;

  [[nodiscard]] auto reads() const {
    return std::array{labels, members, emphasis, head.features, head.weights, head.bias};
  }
  [[nodiscard]] auto writes() const { return std::array{logits, sums}; }
};

struct HeadLossGradient : Regions {
  static constexpr std::string_view name = "head + loss gradient";
  Tensor gradient;  ///< the logits'
  Head head;
  Head gradients;

  [[nodiscard]] auto reads() const {
    return std::array{logits,        labels,        sums,         members,
                      emphasis,      head.features, head.weights, gradients.weights,
                      gradients.bias};
  }
  [[nodiscard]] auto writes() const {
    return std::array{gradient, gradients.features, gradients.weights, gradients.bias};
  }
};

}  // namespace voxtrain
