#pragma once

#include "voxtrain/image/scan.hpp"

namespace voxtrain {

/// A thing that gives a volume. Each has its own files in `formats/`.
struct VolumeFormat {
  std::vector<std::string_view> endings;  ///< in lower case; they are no part of a case's name
  Scan (*read)(const Path& path, const ScanOptions& options);
  /// If given, it is asked about every path before any ending is looked at.
  bool (*claims)(const Path& path) = nullptr;
};

VolumeFormat dicom_format();
VolumeFormat nifti_format();
VolumeFormat nrrd_format();
VolumeFormat meta_format();
VolumeFormat gipl_format();
VolumeFormat tiff_format();
/// PNG, JPEG, BMP and GIF. They have no endings here, since beside a scan they are only its
/// previews.
VolumeFormat picture_format();

/// The memory that reading takes, for each byte of voxels in the file.
double reading_factor(std::string_view voxel_type);
Doubt surplus_doubt(const Path& file, std::uint64_t surplus);

}  // namespace voxtrain
