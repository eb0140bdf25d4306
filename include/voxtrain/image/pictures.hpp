#pragma once
// 2-D images. `read_scan` reads them as volumes of one slice.

#include <cstdint>
#include <optional>
#include <string>

#include "voxtrain/image/scan.hpp"

namespace voxtrain {

/// "case" for "case.png", "case.JPG" and the like, and for a radiograph or another DICOM picture.
std::optional<std::string> picture_stem(const Path& file);

/// In grey, of 16 bits if `is_wide` and otherwise 8.
void write_png(const Path& file, const Volume<std::uint16_t>& values, bool is_wide,
               const std::string& description);
/// What `write_png` was given. Empty if the file cannot be read to its end.
std::string png_description(const Path& file);

}  // namespace voxtrain
