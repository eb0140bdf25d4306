// The forms that a loss can take. It is a mean over the voxels' errors, each a cross-entropy, less
// a mean over the labels' overlaps; the defaults leave both as they are.
#pragma once

#include <cmath>
#include <cstdint>

#include "voxtrain/base/floats.hpp"

namespace voxtrain {

struct Objective {
  /// Only a sample's own labels count, each as log(1 + lift × overlap) / log(1 + lift), so that the
  /// one that is learnt worst pulls hardest. With 0, all labels count, each as its overlap.
  float lift = 0;
  /// Tversky's weight of a missed voxel, where a false one has the rest of 1. Dice's is a half.
  float miss_weight = 0.5F;
  /// Each error is weighed by the square of the probability that is wrong (Lin et al., 2017).
  bool is_focal = false;
  /// Only about this share of the errors count: the largest.
  float hardest_share = 1;
  /// With a `lift`, a label that the sample lacks costs half of its overlap's worth where it is
  /// predicted in this share of the voxels. With 0, it costs only its errors.
  float stray_share = 0;

  bool operator==(const Objective&) const = default;

  /// What a voxel adds to a label's volume. Over all labels, that comes to 2.
  [[nodiscard]] VOXTRAIN_PORTABLE float volume(float probability, float truth) const {
    return 2 * (1 - miss_weight) * probability + 2 * miss_weight * truth;
  }

  [[nodiscard]] VOXTRAIN_PORTABLE bool weighs_errors() const {
    return is_focal || hardest_share < 1;
  }

  /// What an error adds to the sum. `threshold` is the least of the hardest.
  [[nodiscard]] VOXTRAIN_PORTABLE float term(float error, float threshold) const {
    if (!weighs_errors()) return error;
    if (is_focal) return std::expm1(-error) * std::expm1(-error) * error;
    // In this form, their mean hardly depends on how exact the threshold is.
    return threshold + (error > threshold ? (error - threshold) / hardest_share : 0);
  }

  /// Of `term`, by the error.
  [[nodiscard]] VOXTRAIN_PORTABLE float slope(float error, float threshold) const {
    if (!is_focal) return error >= threshold ? 1 / hardest_share : 0;
    const float wrong = -std::expm1(-error);
    return wrong * (wrong + 2 * (1 - wrong) * error);
  }
};

// ---- The threshold is found among some of a sample's voxels, and to eight bits.

constexpr int most_polled_voxels = 8192;

/// One from each of `polled` runs, at a place that varies so that they do not line up.
VOXTRAIN_PORTABLE std::int64_t polled_voxel(std::int64_t index, std::int64_t polled,
                                            std::int64_t voxels) {
  return index * voxels / polled + index * 7919 % (voxels / polled);
}

/// The largest threshold that `share` of the errors reach. `count_from(value)` says how many are no
/// less than the value; an ignored voxel's is negative.
template <class CountFrom>
VOXTRAIN_PORTABLE float threshold_for(float share, const CountFrom& count_from) {
  const double wanted = share * count_from(0.0F);
  std::uint32_t bits = 0;  // which are in the order of the values
  for (std::uint32_t bit = 1U << 30U; bit >= 1U << 16U && wanted > 0; bit /= 2) {
    if (count_from(same_bits<float>(bits | bit)) >= wanted) bits |= bit;
  }
  return same_bits<float>(bits);
}

}  // namespace voxtrain
