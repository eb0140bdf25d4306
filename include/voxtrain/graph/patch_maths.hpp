// The per-voxel arithmetic of augmentation and of sliding windows, shared by every device's
// kernels.
#pragma once

#include <cmath>

#include "voxtrain/base/random.hpp"
#include "voxtrain/base/trilinear.hpp"
#include "voxtrain/graph/ops.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain {

// ---- Resampling

/// For the part of the patch that begins at `start`.
VOXTRAIN_PORTABLE SampleGeometry from_start(SampleGeometry geometry, const Extent& start) {
  for (int axis = 0; axis < 3; ++axis) {
    std::array<float, 4>& row = geometry.patch_to_crop[axis];
    for (int along = 0; along < 3; ++along) row[3] += row[along] * static_cast<float>(start[along]);
  }
  return geometry;
}

VOXTRAIN_PORTABLE Cell cell_in_crop(const SampleGeometry& geometry, const Extent& at) {
  const auto along = [&](const std::array<float, 4>& row) {
    return neighbours_of(row[3] + row[0] * static_cast<float>(at[0]) +
                         row[1] * static_cast<float>(at[1]) + row[2] * static_cast<float>(at[2]));
  };
  return {along(geometry.patch_to_crop[0]), along(geometry.patch_to_crop[1]),
          along(geometry.patch_to_crop[2])};
}

VOXTRAIN_PORTABLE float resampled_value(const Half* crop, const SampleGeometry& geometry,
                                        const Extent& at) {
  const auto value_at = [&](const Extent& source) {
    return contains(geometry.crop, source) ? widen(crop[offset_of(source, geometry.crop)]) : 0.0F;
  };
  const Cell cell = cell_in_crop(geometry, at);
  return geometry.interpolated != 0 ? interpolate(cell, value_at) : value_at(corner_of(cell, 0));
}

VOXTRAIN_PORTABLE Label resampled_label(const Label* crop, const SampleGeometry& geometry,
                                        const Extent& at) {
  const auto label_at = [&](const Extent& source) {
    return contains(geometry.crop, source) ? crop[offset_of(source, geometry.crop)] : Label{0};
  };
  const Cell cell = cell_in_crop(geometry, at);
  return geometry.interpolated != 0 ? vote(cell, label_at) : label_at(corner_of(cell, 0));
}

VOXTRAIN_PORTABLE float with_noise_and_brightness(float value, const IntensityChange& intensity,
                                                  std::int64_t voxel) {
  if (intensity.noise > 0)
    value += intensity.noise * Random(intensity.noise_key).fork(voxel).normal();
  return value * intensity.brightness;
}

// ---- Blur and low resolution

VOXTRAIN_PORTABLE bool is_blurred(const IntensityChange& intensity) {
  return intensity.blur[0] > 0 || intensity.blur[1] > 0 || intensity.blur[2] > 0;
}

constexpr int max_blur_radius = 6;

VOXTRAIN_PORTABLE int blur_radius(float deviation) {
  const auto radius = static_cast<int>(std::ceil(3 * deviation));
  return radius < max_blur_radius ? radius : max_blur_radius;
}

/// Not normalised.
VOXTRAIN_PORTABLE float blur_weight(int distance, float deviation) {
  return distance == 0
             ? 1
             : std::exp(static_cast<float>(-distance * distance) / (2 * deviation * deviation));
}

VOXTRAIN_PORTABLE int clamp_index(int index, int count) {
  if (index < 0) return 0;
  return index < count ? index : count - 1;
}

VOXTRAIN_PORTABLE bool is_coarsened(const IntensityChange& intensity) {
  return intensity.resolution[0] < 1 || intensity.resolution[1] < 1 || intensity.resolution[2] < 1;
}

/// The two voxels along `axis` that survive on either side of `index`, in a plane of `extent`. In
/// the margin of a part, they may be out of reach.
VOXTRAIN_PORTABLE Neighbours coarse_neighbours(const IntensityChange& intensity, const Place& place,
                                               const Extent& extent, int axis, int index) {
  const int count = place.whole[axis];
  const int start = place.start[axis];
  const auto rounded =
      static_cast<int>(std::lround(static_cast<float>(count) * intensity.resolution[axis]));
  const int coarse_count = rounded > 1 ? rounded : 1;
  const auto survivor = [&](int coarse) {
    return clamp_index((2 * coarse + 1) * count / (2 * coarse_count) - start, extent[axis]);
  };
  const Neighbours coarse = neighbours_on_grid(start + index, count, coarse_count);
  return {survivor(coarse.low), survivor(coarse.high), coarse.fraction};
}

// ---- Contrast and gamma

struct PlaneStatistics {
  float low;
  float high;
  float mean;
  float deviation;
};

VOXTRAIN_PORTABLE PlaneStatistics statistics_from(float low, float high, double sum, double squares,
                                                  double count) {
  const double mean = sum / count;
  const double variance = squares / count - mean * mean;
  return {low, high, static_cast<float>(mean),
          static_cast<float>(std::sqrt(variance < 0 ? 0 : variance))};
}

/// 1 means no change.
VOXTRAIN_PORTABLE float curve_strength(const IntensityChange& intensity, IntensityCurve curve) {
  if (curve == IntensityCurve::contrast) return intensity.contrast;
  return curve == IntensityCurve::gamma ? intensity.gamma : intensity.inverted_gamma;
}

/// A gamma curve's result is in [-1, 1], and `restored` must follow.
template <class Power>
VOXTRAIN_PORTABLE float along_curve(float value, IntensityCurve curve, float strength,
                                    const PlaneStatistics& plane, const Power& power) {
  if (curve == IntensityCurve::contrast) {
    const float stretched = plane.mean + (value - plane.mean) * strength;
    if (stretched < plane.low) return plane.low;
    return stretched > plane.high ? plane.high : stretched;
  }
  const float range = plane.high - plane.low + 1e-7F;
  const float fraction =
      (curve == IntensityCurve::gamma ? value - plane.low : plane.high - value) / range;
  // A part's margin is not measured, and may be out of the range.
  const float bent = power(fraction < 0 ? 0 : fraction, strength);
  return curve == IntensityCurve::gamma ? bent : -bent;
}

VOXTRAIN_PORTABLE float restored(float value, const PlaneStatistics& now,
                                 const PlaneStatistics& before) {
  return (value - now.mean) * (before.deviation / (now.deviation + 1e-7F)) + before.mean;
}

// ---- Sliding windows

/// One axis of a Gaussian whose deviation is an eighth of the patch.
VOXTRAIN_PORTABLE float window_weight(int index, int count) {
  const float deviations =
      static_cast<float>(2 * index + 1 - count) * 4 / static_cast<float>(count);
  return std::exp(-0.5F * deviations * deviations);
}

VOXTRAIN_PORTABLE Extent position_in_volume(const WindowPlacement& window, const Extent& patch,
                                            Extent at) {
  for (int axis = 0; axis < 3; ++axis) {
    at[axis] =
        window.start[axis] + (window.flipped[axis] != 0 ? patch[axis] - 1 - at[axis] : at[axis]);
  }
  return at;
}

}  // namespace voxtrain
