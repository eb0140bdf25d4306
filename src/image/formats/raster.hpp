#pragma once
// What the readers of pictures share.

#include <string>
#include <vector>

#include <array>
#include "readers.hpp"

namespace voxtrain {

/// A picture's pixels, as they are in its file.
struct Raster {
  /// Checks the size against the limits and the memory.
  Raster(const Path& source, std::int64_t rows, std::int64_t columns, int count,
         const VoxelType& its_type);
  /// From rows of pixels, each with all its samples.
  void decode(std::span<const std::byte> bytes, bool swapped = false);
  [[nodiscard]] std::size_t bytes() const {
    return samples.size() * samples.front().values.size() * type->bytes;
  }

  Path file;
  const VoxelType* type;
  std::vector<Volume<float>> samples;
  std::vector<std::array<std::uint8_t, 3>> palette;  ///< if the one sample is an index into it
  bool ends_in_alpha = false;
  std::string description;
};

/// Without its alpha, and with one channel if it is grey.
Scan picture_from(Raster raster, const ScanOptions& options);

Scan read_png(const std::string& bytes, const Path& file, const ScanOptions& options);
Scan read_jpeg(const std::string& bytes, const Path& file, const ScanOptions& options);
Scan read_bmp(const std::string& bytes, const Path& file, const ScanOptions& options);

}  // namespace voxtrain
