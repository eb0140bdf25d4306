// Uncompressed BMP. ITK's reader refuses one bit a pixel, and lets a truncated file pass.
#include <algorithm>
#include <cstdlib>

#include "raster.hpp"
#include "voxtrain/base/error.hpp"

namespace voxtrain {

Scan read_bmp(const std::string& bytes, const Path& file, const ScanOptions& options) {
  const auto need = [&](std::int64_t length) {
    require(length <= std::ssize(bytes), file.string(), ": is truncated; copy it again");
  };
  const auto field = [&]<class Value>(Value /*type*/, std::int64_t offset) -> std::int64_t {
    need(offset + std::int64_t{sizeof(Value)});
    return load_value<Value>(reinterpret_cast<const std::byte*>(&bytes[offset]),
                             std::endian::native != std::endian::little);
  };
  const auto word = [&](std::int64_t offset) { return field(std::uint32_t(), offset); };
  const std::int64_t start = word(10);
  const std::int64_t header_bytes = word(14);
  const std::int64_t columns = field(std::int32_t(), 18);
  const std::int64_t height = field(std::int32_t(), 22);  // negative if the top row is first
  const std::int64_t bits = field(std::uint16_t(), 28);
  const bool has_usual_masks =
      word(30) == 3 && bits == 32 && word(54) == 0xff0000 && word(58) == 0xff00 && word(62) == 0xff;
  require(header_bytes >= 40 && (word(30) == 0 || has_usual_masks) &&
              std::ranges::count(std::array{1, 4, 8, 24, 32}, bits) > 0,
          file.string(), ": is a compressed or unusual kind of BMP; save it as PNG");

  const std::int64_t rows = std::abs(height);
  shape_from({columns, rows, 1}, file.string());
  const std::int64_t row_bytes = round_up(columns * bits, 32) / 8;
  need(start + rows * row_bytes);
  Raster raster(file, rows, columns, bits > 8 ? 3 : 1, *voxel_type_named("uint8"));
  const auto byte = [&](std::int64_t offset) { return static_cast<std::uint8_t>(bytes[offset]); };
  if (bits <= 8) {
    const std::int64_t most = std::int64_t{1} << bits;
    const std::int64_t entries = word(46) == 0 ? most : std::min(word(46), most);
    need(14 + header_bytes + 4 * entries);
    for (std::int64_t at = 14 + header_bytes; std::ssize(raster.palette) < entries; at += 4)
      raster.palette.push_back({byte(at + 2), byte(at + 1), byte(at)});
  }
  for_each_position(raster.samples.front().extent, [&](const Extent& at) {
    const std::int64_t bit = at[2] * bits;
    const std::int64_t first =
        start + (height < 0 ? at[1] : rows - 1 - at[1]) * row_bytes + bit / 8;
    if (bits <= 8)
      raster.samples[0].at(at) =
          static_cast<float>((byte(first) >> (8 - bits - bit % 8)) % (1 << bits));
    for (int colour = 0; bits > 8 && colour < 3; ++colour)
      raster.samples[colour].at(at) = byte(first + 2 - colour);
  });
  return picture_from(std::move(raster), options);
}

}  // namespace voxtrain
