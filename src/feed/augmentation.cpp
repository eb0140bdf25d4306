#include "voxtrain/feed/augmentation.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "voxtrain/graph/patch_maths.hpp"
#include "voxtrain/image/resample.hpp"

namespace voxtrain {
namespace {

Matrix operator*(const Matrix& a, const Matrix& b) {
  Matrix product{};
  for_each_position({3, 3, 3}, [&](const Extent& at) {
    product[at[0]][at[1]] += a[at[0]][at[2]] * b[at[2]][at[1]];
  });
  return product;
}

/// A turn about `axis` in millimetres, written in voxels.
Matrix turn(int axis, double cosine, double sine, double other_sine, const Spacing& spacing) {
  const int i = (axis + 1) % 3;
  const int j = (axis + 2) % 3;
  Matrix matrix = identity_matrix;
  matrix[i][i] = matrix[j][j] = cosine;
  matrix[i][j] = other_sine * spacing[j] / spacing[i];
  matrix[j][i] = sine * spacing[i] / spacing[j];
  return matrix;
}

AxisSet thick_axes(const Augmentation& augmentation, const Spacing& spacing) {
  return augmentation.flat == AxisSet() && augmentation.tilts_by_spacing ? coarse_axes(spacing)
                                                                         : augmentation.flat;
}

/// The largest angle about `axis`. No turn tilts through thick slices.
float largest_angle(const Augmentation& augmentation, const AxisSet& coarse, int axis) {
  if (coarse[(axis + 1) % 3] || coarse[(axis + 2) % 3]) return 0;
  return coarse[axis] ? augmentation.flat_rotation : augmentation.rotation.high;
}

Matrix scaling(double factor, const AxisSet& coarse) {
  Matrix matrix = identity_matrix;
  for (int axis = 0; axis < 3; ++axis) matrix[axis][axis] = coarse[axis] ? 1 : factor;
  return matrix;
}

/// As likely below 1 as above, where the range has both.
float draw_factor(const Chance& chance, Random& random) {
  if (chance.low >= 1 || chance.high <= 1) return random.uniform(chance.low, chance.high);
  return random.chance(0.5F) ? random.uniform(chance.low, 1) : random.uniform(1, chance.high);
}

}  // namespace

int reach_of_changes(const Augmentation& augmentation) {
  const Chance& coarse = augmentation.low_resolution;
  // The voxels that survive are rounded to the grid, and so is their number.
  return (augmentation.blur.probability > 0 ? blur_radius(augmentation.blur.high) : 0) +
         (coarse.probability > 0 ? static_cast<int>(std::ceil(1 / coarse.low)) + 2 : 0);
}

Warp draw_warp(const Augmentation& augmentation, const Spacing& spacing, Random random) {
  const AxisSet coarse = thick_axes(augmentation, spacing);
  Warp warp;
  if (random.chance(augmentation.rotation.probability)) {
    warp.interpolated = true;
    for (int axis = 0; axis < 3; ++axis) {
      const double angle = largest_angle(augmentation, coarse, axis) * random.uniform(-1, 1);
      warp.matrix =
          warp.matrix * turn(axis, std::cos(angle), std::sin(angle), -std::sin(angle), spacing);
    }
  }
  if (random.chance(augmentation.scaling.probability)) {
    warp.interpolated = true;
    warp.matrix =
        warp.matrix *
        scaling(random.uniform(augmentation.scaling.low, augmentation.scaling.high), coarse);
  }
  Matrix mirror = identity_matrix;
  for (int axis = 0; axis < 3; ++axis)
    mirror[axis][axis] = random.chance(0.5F) && augmentation.mirror[axis] ? -1 : 1;
  warp.matrix = warp.matrix * mirror;
  return warp;
}

Matrix warp_bound(const Augmentation& augmentation, const Spacing& spacing) {
  const AxisSet coarse = thick_axes(augmentation, spacing);
  Matrix bound = identity_matrix;
  for (int axis = 0; axis < 3 && augmentation.rotation.probability > 0; ++axis) {
    const double sine =
        std::sin(std::min<double>(largest_angle(augmentation, coarse, axis), std::numbers::pi / 2));
    bound = bound * turn(axis, 1, sine, sine, spacing);
  }
  return bound * scaling(std::max(augmentation.scaling.high, 1.0F), coarse);
}

void draw_intensity_changes(const Augmentation& augmentation, const Spacing& spacing, Random random,
                            std::span<IntensityChange> intensities) {
  const AxisSet coarse = thick_axes(augmentation, spacing);
  std::ranges::fill(intensities, IntensityChange{});
  // Whether a change happens is drawn for the sample, and its strength for each channel.
  const auto sometimes = [&](const Chance& chance, float share_of_channels, const auto& change) {
    if (!random.chance(chance.probability)) return;
    for (IntensityChange& intensity : intensities) {
      if (random.chance(share_of_channels)) change(intensity, draw_factor(chance, random));
    }
  };
  sometimes(augmentation.noise, 1, [&](IntensityChange& intensity, float strength) {
    intensity.noise = augmentation.noise_is_deviation ? strength : std::sqrt(strength);
    intensity.noise_key = random.bits();
  });
  sometimes(augmentation.blur, 0.5F,
            [](IntensityChange& intensity, float deviation) { intensity.blur.fill(deviation); });
  sometimes(augmentation.brightness, 1,
            [](IntensityChange& intensity, float factor) { intensity.brightness = factor; });
  sometimes(augmentation.contrast, 1,
            [](IntensityChange& intensity, float factor) { intensity.contrast = factor; });
  sometimes(augmentation.low_resolution, 0.5F, [&](IntensityChange& intensity, float fraction) {
    for (int axis = 0; axis < 3; ++axis) intensity.resolution[axis] = coarse[axis] ? 1 : fraction;
  });
  sometimes(augmentation.gamma, 1,
            [](IntensityChange& intensity, float exponent) { intensity.gamma = exponent; });
  sometimes(augmentation.inverted_gamma, 1, [](IntensityChange& intensity, float exponent) {
    intensity.inverted_gamma = exponent;
  });
}

}  // namespace voxtrain
