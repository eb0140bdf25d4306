// A file in any format that we read.
#pragma once

#include "voxtrain/cases/reading.hpp"
#include "voxtrain/image/volume_format.hpp"

namespace voxtrain {

/// "case" for "case.png", "case.JPG" and the like, and for a radiograph or another DICOM picture.
std::optional<std::string> picture_stem(const Path& file);

/// A file, by its ending; or a folder of DICOM files; or one of those files, for its whole series.
Scan read_scan(const Path& path, const ScanOptions& options = {});

/// Any scan or array, as a case's channel `channel` and those after it. A TIFF file has its spacing
/// from the CASE.json that nnU-Net keeps beside it.
Scan read_placed(const Path& file, const Reading& reading = {}, std::size_t channel = 0,
                 bool as_mask = false);

}  // namespace voxtrain
