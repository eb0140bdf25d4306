// 2-D images, as volumes of one slice.
#pragma once

#include <cstdint>
#include <string>

#include "voxtrain/image/scan.hpp"

namespace voxtrain {

bool has_a_pictures_ending(const Path& file);
/// PNG, JPEG, TIFF, BMP or GIF. Downloads are often named for another format than they are in.
Scan read_by_signature(const Path& file, const ScanOptions& options);

/// In grey, of 16 bits if `is_wide` and otherwise 8.
void write_png(const Path& file, const Volume<std::uint16_t>& values, bool is_wide,
               const std::string& description);
/// What `write_png` was given. Empty if the file cannot be read to its end.
std::string png_description(const Path& file);

}  // namespace voxtrain
