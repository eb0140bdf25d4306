#pragma once
// What the readers of pictures share.

#include <array>
#include <string>
#include <vector>

#include "voxtrain/image/volume_format.hpp"

namespace voxtrain {

using Colour = std::array<std::uint8_t, 3>;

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
  /// Takes the orientation from an EXIF block, which begins as a TIFF file does.
  void read_exif(std::string_view block);
  /// Makes red, green and blue of its first four samples, which are inks from 0 to `full`.
  void mix_inks(float full);
  /// Turns it as viewers do, drops its alpha, and unless it is a mask, applies its palette.
  void develop(bool as_mask);

  Path file;
  const VoxelType* type;
  std::vector<Volume<float>> samples;
  std::vector<Colour> palette;  ///< if the one sample is an index into it
  bool ends_in_alpha = false;
  bool is_lossy = false;
  bool keeps_white = false;  ///< as 255 in a mask, since its palette has only the greys in use
  int orientation = 1;       ///< as TIFF and EXIF number them
  std::string description;
  Doubts doubts;
};

/// Developed, and with one channel if it is grey.
Scan picture_from(Raster raster, const ScanOptions& options);

/// Makes a mask's indices into labels, and returns which colour each label has.
std::vector<Segment> read_palette_as_labels(Raster& mask);

Scan read_png(const std::string& bytes, const Path& file, const ScanOptions& options);
Scan read_jpeg(const std::string& bytes, const Path& file, const ScanOptions& options);
Scan read_bmp(const std::string& bytes, const Path& file, const ScanOptions& options);
Scan read_gif(const std::string& bytes, const Path& file, const ScanOptions& options);
Scan read_tiff(const Path& file, const ScanOptions& options);

}  // namespace voxtrain
