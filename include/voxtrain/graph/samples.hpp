// What changes from one sample to the next. The host fills these in and uploads them with the
// voxels, so a compiled program never holds a value that goes stale.
#pragma once

#include <array>
#include <cstdint>

#include "voxtrain/base/extent.hpp"

namespace voxtrain {

/// Labels are bytes, numbered from 0 for the background.
using Label = std::uint8_t;
constexpr int max_classes = 255;
/// Marks a voxel that nobody labelled, which no loss or score counts.
constexpr Label ignored_label = 255;

/// Where a patch lies in the crop that was fetched for it.
struct SampleGeometry {
  /// Row i gives coordinate i in the crop from (z, y, x, 1) in the patch.
  std::array<std::array<float, 4>, 3> patch_to_crop{{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
  Extent crop{};
  /// Zero if patch voxels land exactly on crop voxels.
  std::int32_t interpolated = 0;
  std::uint64_t key = 0;  ///< of what the network leaves to chance
};

/// The intensity changes of one channel of one sample. The defaults change nothing.
struct IntensityChange {
  std::uint64_t noise_key = 0;
  float noise = 0;  ///< standard deviation
  float brightness = 1;
  float contrast = 1;
  float gamma = 1;
  float inverted_gamma = 1;
  std::array<float, 3> blur{};               ///< standard deviation in voxels
  std::array<float, 3> resolution{1, 1, 1};  ///< as a fraction of the patch's
  std::int32_t keeps_zeros = 0;
};

/// Where a sliding window's prediction is added to the canvas.
struct WindowPlacement {
  Extent volume{};
  Extent start{};  ///< negative where the patch overhangs a small volume
  Extent flipped{};
};

}  // namespace voxtrain
