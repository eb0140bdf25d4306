#pragma once

#include <span>

#include "voxtrain/base/random.hpp"
#include "voxtrain/net/input.hpp"

namespace voxtrain {

/// Happens with `probability`, with a strength drawn from [low, high].
struct Chance {
  float probability = 0;
  float low = 1;
  float high = 1;
};

/// How samples are placed and changed. The defaults change nothing.
struct Augmentation {
  float foreground = 0;      ///< the share of patches that are centred on a label
  int jitter = 0;            ///< how many voxels further than need be a patch may overhang its case
  Chance rotation{0, 0, 0};  ///< radians about each axis
  float flat_rotation =
      0;  ///< the largest angle instead, where thick slices allow only turns in their plane
  Chance scaling;         ///< of the field of view
  Chance noise{0, 0, 0};  ///< variance, or deviation
  Chance blur{0, 0, 0};   ///< deviation in voxels; half of the channels are spared
  Chance brightness;
  Chance contrast;
  Chance low_resolution;  ///< half of the channels are spared
  Chance gamma;
  Chance inverted_gamma;
  AxisSet mirror{};
  // A run from before one of these goes on with its default.
  bool noise_is_deviation = false;
  /// The batch's last slots are the ones that are centred, and chance has no part in it.
  bool centres_by_slot = false;
  bool keeps_zeros = false;  ///< outside the mask of a channel that is normalised within one
  float off_centre =
      0;  ///< how far a patch may lie from the label that it is centred on, in its sides
  bool favours_rare_labels = false;  ///< which few cases have
  AxisSet flat{};                    ///< that count as thick slices do, such as across a 2-D patch
  /// Rare answers are drawn in such a way that `prior_shifts` can undo it.
  bool keeps_priors = false;
  bool tilts_by_spacing = true;  ///< or else through all but `flat` axes, however thick
};

/// How many voxels away a change of intensity may take values from.
int reach_of_changes(const Augmentation& augmentation);

Warp draw_warp(const Augmentation& augmentation, const Spacing& spacing, Random random);

/// No entry of any warp's matrix is larger in magnitude than this one's.
Matrix warp_bound(const Augmentation& augmentation, const Spacing& spacing);

void draw_intensity_changes(const Augmentation& augmentation, const Spacing& spacing, Random random,
                            std::span<IntensityChange> intensities);

}  // namespace voxtrain
