// DICOM images as scans.
#pragma once

#include "voxtrain/image/scan.hpp"

namespace voxtrain {

/// Whether it is a DICOM image that has a place in the patient, or a folder with any grey DICOM
/// image somewhere inside.
bool holds_dicom(const Path& path);

/// Whether it is a radiograph, a cine loop or the like, and no slice of a volume.
bool is_dicom_picture(const Path& file);

/// A folder of DICOM files; or one of those files, for its whole series.
Scan read_dicom(const Path& path, const ScanOptions& options);

}  // namespace voxtrain
