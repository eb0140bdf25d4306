// Single-file NIfTI-1 and NIfTI-2, plain or gzipped.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "voxtrain/base/files.hpp"
#include "voxtrain/image/grid.hpp"

namespace voxtrain {

/// Over all channels of a file.
constexpr std::int64_t max_scan_voxels = std::int64_t{1} << 32U;

/// The header fields that place a file's voxels. A prediction copies them unchanged.
struct NiftiSpace {
  Extent extent{};
  std::array<double, 4> pixdim{1, 1, 1, 1};
  std::array<double, 6> quaternion{};  ///< b, c, d, then the offset
  std::array<double, 12> srow{};
  int qform_code = 0;
  int sform_code = 0;
  int units = 2;  ///< millimetres

  /// In the file's own axis order: from the sform if it is set, else the qform, else pixdim.
  [[nodiscard]] Grid grid() const;
  [[nodiscard]] bool forms_disagree() const;

  static NiftiSpace of(const Grid& grid);
};

/// A file's voxels in our orientation, scaled to their real values.
struct Scan {
  NiftiSpace space;
  Grid grid;
  std::vector<Volume<float>> channels;
  std::string voxel_type;
};

/// "case" for "case.nii" or "case.NII.GZ"; nothing for other names.
std::optional<std::string> nifti_stem(const Path& file);

Scan read_nifti(const Path& file);

struct NiftiGlimpse {
  int channels = 0;
  std::string description;  ///< the header's free text
};

/// From the header alone. Empty if that cannot be read.
NiftiGlimpse peek_nifti(const Path& file);

/// Writes a volume in our orientation to a gzipped file in the orientation of `space`.
/// `Voxel` is uint8_t, uint16_t or float.
template <class Voxel>
void write_nifti(const Path& file, Volume<Voxel> volume, const NiftiSpace& space,
                 const std::string& description = {});

}  // namespace voxtrain
