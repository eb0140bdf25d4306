// BMP, which has no library of its own. ITK's reader refuses one bit a pixel, and lets a truncated
// file pass.
#include <bit>

#include "voxtrain/base/error.hpp"
#include "voxtrain/image/raster.hpp"

namespace voxtrain {
namespace {

class Bmp {
 public:
  Bmp(std::string_view bytes, const Path& file) : bytes_(bytes), file_(file) {}

  Raster read() {
    const std::int64_t header = number(14, 4);
    const bool is_old = header == 12;  // OS/2's, with short fields
    const std::int64_t height = is_old ? number(20, 2) : static_cast<std::int32_t>(number(22, 4));
    const std::int64_t packing = header < 20 ? 0 : number(30, 4);
    columns_ = number(18, is_old ? 2 : 4);
    rows_ = std::abs(height);
    is_upright_ = height < 0;
    bits_ = static_cast<int>(number(is_old ? 24 : 28, 2));
    const bool has_runs =
        (packing == runs_of_8 && bits_ == 8) || (packing == runs_of_4 && bits_ == 4);
    require((packing == plain || has_runs || (packing == masked && bits_ > 8)) &&
                std::ranges::count(std::array{1, 2, 4, 8, 16, 24, 32}, bits_) > 0,
            file_.string(), ": is an unusual kind of BMP; save it as PNG");
    shape_from({columns_, rows_, 1}, file_.string());
    const std::int64_t listed = header < 36 ? 0 : number(46, 4);
    const std::int64_t most = bits_ > 8 ? 0 : 1 << bits_;
    const std::int64_t entries = listed == 0 ? most : std::min(listed, most);
    const int step = is_old ? 3 : 4;
    // Some writers' offset of the pixels leaves out the palette.
    start_ = number(10, 4) == 14 + header ? 14 + header + entries * step : number(10, 4);
    if (!has_runs) number(start_of(rows_) - 1, 1);
    // Runs may end early, and leave the rest blank; but not so much of it.
    constexpr std::int64_t most_blank = std::int64_t{1} << 24U;
    if (has_runs) number(std::max<std::int64_t>(rows_ * columns_ - most_blank, 0) / 256, 1);

    Raster raster(file_, rows_, columns_, bits_ > 8 ? 3 : 1, *voxel_type_named("uint8"));
    if (bits_ > 8) {
      read_colours(raster, packing == masked);
      return raster;
    }
    for (std::int64_t i = 0; i < entries; ++i) {
      const std::int64_t at = 14 + header + i * step;
      raster.palette.push_back({byte(at + 2), byte(at + 1), byte(at)});
    }
    has_runs ? read_runs(raster.samples[0]) : read_indices(raster.samples[0]);
    return raster;
  }

 private:
  enum Packing : std::uint8_t { plain, runs_of_8, runs_of_4, masked };

  std::int64_t number(std::int64_t offset, int length) const {
    if (offset + length > std::ssize(bytes_)) fail(file_.string(), ": is truncated; copy it again");
    std::int64_t value = 0;
    while (length-- > 0) value = value * 256 + static_cast<std::uint8_t>(bytes_[offset + length]);
    return value;
  }

  std::uint8_t byte(std::int64_t offset) const { return number(offset, 1); }

  /// The `index`th of the pixels that are packed from `offset` on.
  float index_at(std::int64_t offset, std::int64_t index) const {
    const std::int64_t bit = index * bits_;
    return static_cast<float>((byte(offset + bit / 8) >> (8 - bits_ - bit % 8)) % (1 << bits_));
  }

  std::int64_t start_of(std::int64_t stored_row) const {
    return start_ + stored_row * (round_up(columns_ * bits_, 32) / 8);
  }

  float* row_in(Volume<float>& plane, std::int64_t stored_row) const {
    return &plane.values[(is_upright_ ? stored_row : rows_ - 1 - stored_row) * columns_];
  }

  void read_indices(Volume<float>& indices) const {
    for (std::int64_t y = 0; y < rows_; ++y) {
      const std::int64_t start = start_of(y);
      for (std::int64_t x = 0; x < columns_; ++x) row_in(indices, y)[x] = index_at(start, x);
    }
  }

  void read_colours(Raster& raster, bool has_masks) const {
    const int width = bits_ == 16 ? 5 : 8;
    for (int colour = 0; colour < 3; ++colour) {
      const std::uint64_t mask =
          has_masks ? number(54 + 4 * colour, 4) : ((1 << width) - 1) << (width * (2 - colour));
      for (std::int64_t y = 0; y < rows_ && mask != 0; ++y) {
        const std::int64_t start = start_of(y);
        for (std::int64_t x = 0; x < columns_; ++x) {
          const std::uint64_t shade =
              (number(start + x * bits_ / 8, bits_ / 8) & mask) * 255 / mask;
          row_in(raster.samples[colour], y)[x] = static_cast<float>(shade);
        }
      }
    }
  }

  void read_runs(Volume<float>& indices) const {
    enum Escape : std::uint8_t { end_of_row, end_of_picture, jump };
    for (std::int64_t at = start_of(0), x = 0, y = 0; y < rows_;) {
      const auto put = [&](float index) {
        if (x < columns_) row_in(indices, y)[x] = index;
        ++x;
      };
      const int count = byte(at);
      const int code = byte(at + 1);
      at += 2;
      if (count > 0) {
        for (int i = 0; i < count; ++i) put(index_at(at - 1, i % (8 / bits_)));
      } else if (code == end_of_row) {
        x = 0;
        ++y;
      } else if (code == end_of_picture) {
        return;
      } else if (code == jump) {
        x += byte(at++);
        y += byte(at++);
      } else {
        for (int i = 0; i < code; ++i) put(index_at(at, i));
        at += round_up(code * bits_, 16) / 8;
      }
    }
  }

  std::string_view bytes_;
  const Path& file_;
  std::int64_t start_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  int bits_ = 0;
  bool is_upright_ = false;
};

}  // namespace

Scan read_bmp(const std::string& bytes, const Path& file, const ScanOptions& options) {
  return picture_from(Bmp(bytes, file).read(), options);
}

}  // namespace voxtrain
