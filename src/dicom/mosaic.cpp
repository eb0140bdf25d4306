// Siemens's own header, and the mosaics that it describes.
#include <cmath>

#include "dicom.hpp"
#include "tags.hpp"

namespace voxtrain::dicom {

std::optional<Point> siemens_vector(const FrameTags& tags, std::string_view name, int count) {
  const std::span<const std::byte> bytes =
      bytes_in(tags.with(Tag::siemens_image_header), Tag::siemens_image_header);
  const std::string_view header(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  constexpr std::size_t entry_bytes = 84;
  constexpr std::size_t item_bytes = 16;
  std::size_t at = header.find(name);
  if (at == std::string_view::npos) return std::nullopt;
  at += entry_bytes;
  Point vector{};
  for (int i = 0; i < count; ++i) {
    if (at + item_bytes > header.size()) return std::nullopt;
    const std::size_t length = load_value<std::uint32_t>(&bytes[at + 4], false);
    const std::string_view text = header.substr(at + item_bytes, length);
    const auto value = parse_number(trimmed(text.substr(0, text.find('\0'))));
    if (!value) return std::nullopt;
    vector[i] = *value;
    at += item_bytes + round_up(length, 4);
  }
  return vector;
}

// A volume's slices are the tiles of one image, which is placed by their common centre.
std::vector<Slice> tiles_of(Slice slice, const FrameTags& tags) {
  double count = short_in(tags.with(Tag::siemens_mosaic_tiles), Tag::siemens_mosaic_tiles);
  if (const auto told = siemens_vector(tags, "NumberOfImagesInMosaic", 1)) count = told->front();
  const auto direction = siemens_vector(tags, "SliceNormalVector", 3);
  auto gap = number_in(tags.with(Tag::slice_spacing), Tag::slice_spacing, slice.file);
  if (!gap) gap = number_in(tags.with(Tag::slice_thickness), Tag::slice_thickness, slice.file);
  if (!(count >= 1 && count <= 4096) || !direction || !gap) return {};
  const auto across = static_cast<int>(std::ceil(std::sqrt(count)));
  if (slice.rows % across != 0 || slice.columns % across != 0) return {};
  const double spare = (1 - 1.0 / across) / 2;
  slice.position = slice.position + spare * slice.columns * slice.along_row +
                   spare * slice.rows * slice.down_column;
  slice.tiles_across = across;
  slice.rows /= across;
  slice.columns /= across;
  const Point step =
      std::copysign(*gap, dot(from_lps(*direction), slice.normal())) * slice.normal();
  std::vector<Slice> tiles;
  for (; slice.tile < count; ++slice.tile, slice.position = slice.position + step)
    tiles.push_back(slice);
  return tiles;
}

}  // namespace voxtrain::dicom
