// How one predicted mask compares with its reference.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "voxtrain/image/volume.hpp"
#include "voxtrain/plan/labelling.hpp"
#include "voxtrain/scores/metrics.hpp"

namespace voxtrain {

/// One label or region of one case. One that is in neither mask has no record.
struct Overlap {
  std::int64_t case_index = 0;
  std::int64_t label = 0;  ///< see `id_of`
  std::int64_t both = 0;   ///< voxels
  std::int64_t predicted = 0;
  std::int64_t reference = 0;
  double voxel_millilitres = no_score;
  double hd95 = no_score;  ///< none unless both masks have it
  double surface_dice = no_score;
};

/// A label's value; or for a region of several, a negative number.
std::int64_t id_of(const std::vector<RegionPlan>& regions, std::size_t which);

struct Measuring {
  std::vector<RegionPlan> regions;  ///< if there are none, each value in either mask is one
  std::optional<int> ignored;
  /// How far apart surfaces may be and still agree, in millimetres. Without it, they are not
  /// measured.
  std::optional<double> tolerance;
  std::function<void()> between_regions = [] {};
};

/// A surface is the voxels with a face towards the outside. HD95 is the larger of the two 95th
/// percentiles of the distances from one surface to the other, and surface Dice the share of both
/// surfaces that is within the tolerance of the other.
std::vector<Overlap> measure(std::int64_t case_index, const ValueMask& predicted,
                             const ValueMask& reference, const Spacing& spacing,
                             const Measuring& how);

}  // namespace voxtrain
