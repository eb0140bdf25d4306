#pragma once

#include "voxtrain/image/scan.hpp"

namespace voxtrain {

/// A thing that gives a volume. Each has its own files in `formats/`.
struct VolumeFormat {
  std::vector<std::string_view> endings;  ///< in lower case; they are no part of a case's name
  Scan (*read)(const Path& path, const ScanOptions& options);
};

VolumeFormat nifti_format();
VolumeFormat nrrd_format();
VolumeFormat meta_format();
VolumeFormat gipl_format();
VolumeFormat tiff_format();

/// By the file's ending; null for any other, such as a picture's or DICOM's.
const VolumeFormat* format_of(const Path& file);

/// "case" for "case.NII.GZ", "case.nrrd" and the like; nothing for other names.
std::optional<std::string> scan_stem(const Path& file);

/// The memory that reading takes, for each byte of voxels in the file.
double reading_factor(std::string_view voxel_type);
Doubt surplus_doubt(const Path& file, std::uint64_t surplus);

}  // namespace voxtrain
