// The operations around the network: augmentation, and sliding windows.
#pragma once

#include <array>
#include <string_view>

#include "voxtrain/graph/tensor.hpp"

namespace voxtrain {

// ---- Augmentation. It works on planes: an fp32 tensor with one channel and a batch entry for
// each channel of each sample. A plane whose `IntensityChange` asks for no change costs nothing.

struct ChangedPlanes {
  Tensor planes;
  Tensor intensities;  ///< an IntensityChange per plane
  Place place;         ///< in the patch

  [[nodiscard]] auto reads() const { return std::array{planes, intensities}; }
  [[nodiscard]] auto writes() const { return std::array{planes}; }
};

/// Crop, rotation, scaling and mirroring in one trilinear pass, then noise and brightness.
/// Outside the crop, images are 0.
struct ResampleImage : ChangedPlanes {
  static constexpr std::string_view name = "resample image";
  Tensor crops;       ///< fp16; each sample's entry starts with its [channel][z][y][x] crop
  Tensor geometries;  ///< a SampleGeometry per sample

  [[nodiscard]] auto reads() const { return std::array{intensities, crops, geometries}; }
};

/// Each voxel takes the label with the greatest trilinear weight; outside the crop is background.
struct ResampleLabels {
  static constexpr std::string_view name = "resample labels";
  Tensor crops;
  Tensor geometries;
  Tensor labels;
  Extent start{};  ///< in the patch

  [[nodiscard]] auto reads() const { return std::array{crops, geometries}; }
  [[nodiscard]] auto writes() const { return std::array{labels}; }
};

/// A Gaussian cut off at three deviations; the edge voxels repeat.
struct Blur : ChangedPlanes {
  static constexpr std::string_view name = "blur";
};

/// Nearest-neighbour down, then trilinear up.
struct LowResolution : ChangedPlanes {
  static constexpr std::string_view name = "low resolution";
};

enum class IntensityCurve : std::uint8_t { contrast, gamma, inverted_gamma };

/// A step of a curve, which leaves out the planes that the curve does not change.
struct CurvedPlanes : ChangedPlanes {
  IntensityCurve curve = IntensityCurve::contrast;
  Tensor statistics;  ///< fp32 [plane]{least, greatest, mean, deviation}
};

/// The planes that are left out get zeros.
struct MeasurePlanes : CurvedPlanes {
  static constexpr std::string_view name = "measure planes";
  Slices counted;

  [[nodiscard]] Runs runs_in_a_plane() const {
    return Tensor{.extent = planes.extent}.runs_of(counted);
  }
  [[nodiscard]] auto writes() const { return std::array{statistics}; }
};

/// Contrast keeps the plane's mean and range. Gamma leaves it within [-1, 1].
struct ApplyCurve : CurvedPlanes {
  static constexpr std::string_view name = "contrast or gamma";

  [[nodiscard]] auto reads() const { return std::array{planes, intensities, statistics}; }
};

/// Gives planes the mean and the deviation that they had `before` their gamma.
struct RestoreMoments : CurvedPlanes {
  static constexpr std::string_view name = "restore moments";
  Tensor before;

  [[nodiscard]] auto reads() const { return std::array{planes, intensities, statistics, before}; }
};

/// What the crop resamples to exactly zero becomes zero again, after the changes of intensity.
struct RestoreZeros : ResampleImage {
  static constexpr std::string_view name = "restore zeros";

  [[nodiscard]] auto reads() const { return std::array{planes, intensities, crops, geometries}; }
};

/// Planes become the network's channels-last input.
struct Interleave {
  static constexpr std::string_view name = "interleave";
  Tensor planes;
  Tensor output;

  [[nodiscard]] auto reads() const { return std::array{planes}; }
  [[nodiscard]] auto writes() const { return std::array{output}; }
};

// ---- Prediction.

/// What is made of a voxel's logits.
enum class Readout : std::uint8_t { softmax, sigmoid, none };

/// canvas += Gaussian × readout(logits), for one window. The canvas is a ring of as many slices as
/// the patch is deep: slice z of the volume is entry z % depth, laid out [class][y][x].
struct AccumulateWindow {
  static constexpr std::string_view name = "accumulate window";
  Tensor logits;
  Tensor placement;  ///< a WindowPlacement
  Tensor canvas;
  Readout readout = Readout::softmax;

  [[nodiscard]] auto reads() const { return std::array{logits, placement, canvas}; }
  [[nodiscard]] auto writes() const { return std::array{canvas}; }
};

}  // namespace voxtrain
