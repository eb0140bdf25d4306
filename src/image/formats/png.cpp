#include <png.h>

#include <algorithm>
#include <cstring>

#include "voxtrain/base/error.hpp"
#include "voxtrain/image/pictures.hpp"
#include "voxtrain/image/raster.hpp"

namespace voxtrain {
namespace {

constexpr const char* description_key = "Description";

[[noreturn]] void throw_png_error(png_structp png, png_const_charp cause) {
  fail(static_cast<const Path*>(png_get_error_ptr(png))->string(), ": is not a sound PNG (", cause,
       "); copy it again");
}

/// They are about colour profiles and the like.
void ignore_png_warning(png_structp /*png*/, png_const_charp /*text*/) {}

/// libpng's state, for reading or for writing.
class Png {
 public:
  Png(Path file, bool writes)
      : file_(std::move(file)),
        writes_(writes),
        png_((writes ? png_create_write_struct : png_create_read_struct)(
            PNG_LIBPNG_VER_STRING, &file_, throw_png_error, ignore_png_warning)),
        info_(png_create_info_struct(png_)) {
    require(info_ != nullptr, file_.string(), ": libpng could not start; give the job more memory");
  }
  Png(const Png&) = delete;
  Png& operator=(const Png&) = delete;
  ~Png() {
    writes_ ? png_destroy_write_struct(&png_, &info_)
            : png_destroy_read_struct(&png_, &info_, nullptr);
  }

  [[nodiscard]] png_structp get() const { return png_; }
  [[nodiscard]] png_infop info() const { return info_; }

 private:
  Path file_;
  bool writes_;
  png_structp png_;
  png_infop info_;
};

/// ImageMagick keeps the block as text: its name, its length, and then hexadecimal digits.
std::string exif_in(const char* profile) {
  std::istringstream words(profile);
  std::string digits;
  words >> digits >> digits;
  digits.clear();
  for (std::string line; words >> line;) digits += line;
  std::string block;
  for (std::size_t at = std::strlen("Exif..") * 2; at + 1 < digits.size(); at += 2)
    block += static_cast<char>(std::strtol(digits.substr(at, 2).c_str(), nullptr, 16));
  return block;
}

std::vector<png_bytep> rows_in(Bytes& pixels, std::size_t rows) {
  std::vector<png_bytep> starts(rows);
  for (std::size_t row = 0; row < rows; ++row)
    starts[row] = reinterpret_cast<png_bytep>(&pixels[pixels.size() / rows * row]);
  return starts;
}

}  // namespace

Scan read_png(const std::string& bytes, const Path& file, const ScanOptions& options) {
  const Png png(file, false);
  std::string_view rest = bytes;
  png_set_read_fn(png.get(), &rest, [](png_structp reader, png_bytep to, std::size_t count) {
    auto& from = *static_cast<std::string_view*>(png_get_io_ptr(reader));
    if (from.size() < count) png_error(reader, "it ends early");
    from.remove_prefix(from.copy(reinterpret_cast<char*>(to), count));
  });
  png_read_info(png.get(), png.info());
  png_set_packing(png.get());  // a byte for each pixel of fewer bits, with the same value
  png_set_interlace_handling(png.get());
  png_read_update_info(png.get(), png.info());

  const png_uint_32 rows = png_get_image_height(png.get(), png.info());
  constexpr double most_pixels_a_byte = 8 * 1032;  // single bits, deflated as far as they can be
  if (1.0 * rows * png_get_image_width(png.get(), png.info()) >
      most_pixels_a_byte * static_cast<double>(bytes.size()))
    png_error(png.get(), "it ends early");
  Raster raster(
      file, rows, png_get_image_width(png.get(), png.info()),
      png_get_channels(png.get(), png.info()),
      *voxel_type_named(png_get_bit_depth(png.get(), png.info()) == 16 ? "uint16" : "uint8"));
  raster.ends_in_alpha = raster.samples.size() % 2 == 0;
  Bytes pixels(raster.bytes());
  png_read_image(png.get(), rows_in(pixels, rows).data());
  png_read_end(png.get(), png.info());
  raster.decode(pixels, std::endian::native != std::endian::big);

  png_colorp colours = nullptr;
  int entries = 0;
  if (png_get_color_type(png.get(), png.info()) == PNG_COLOR_TYPE_PALETTE)
    png_get_PLTE(png.get(), png.info(), &colours, &entries);
  for (const auto& [red, green, blue] : std::span(colours, entries))
    raster.palette.push_back({red, green, blue});

  png_bytep exif = nullptr;
  if (png_uint_32 length = 0; png_get_eXIf_1(png.get(), png.info(), &length, &exif) != 0)
    raster.read_exif({reinterpret_cast<const char*>(exif), length});
  png_textp texts = nullptr;
  const int count = png_get_text(png.get(), png.info(), &texts, nullptr);
  for (const png_text& text : std::span(texts, count)) {
    if (std::strcmp(text.key, description_key) == 0) raster.description = text.text;
    if (std::strcmp(text.key, "Raw profile type exif") == 0) raster.read_exif(exif_in(text.text));
  }
  return picture_from(std::move(raster), options);
}

void write_png(const Path& file, const Volume<std::uint16_t>& values, bool is_wide,
               const std::string& description) {
  Bytes pixels;
  for (const std::uint16_t value : values.values) {
    if (is_wide) pixels.push_back(static_cast<std::byte>(value >> 8U));
    pixels.push_back(static_cast<std::byte>(value));
  }
  const Png png(file, true);
  std::string bytes;
  const auto append = [](png_structp writer, png_bytep from, std::size_t count) {
    static_cast<std::string*>(png_get_io_ptr(writer))->append(reinterpret_cast<char*>(from), count);
  };
  png_set_write_fn(png.get(), &bytes, append, [](png_structp /*writer*/) {});
  png_set_IHDR(png.get(), png.info(), values.extent[2], values.extent[1], is_wide ? 16 : 8,
               PNG_COLOR_TYPE_GRAY, PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
               PNG_FILTER_TYPE_DEFAULT);
  std::string key = description_key;
  std::string words = description;
  const png_text text{
      .compression = PNG_TEXT_COMPRESSION_NONE, .key = key.data(), .text = words.data()};
  png_set_text(png.get(), png.info(), &text, 1);
  png_write_info(png.get(), png.info());
  png_write_image(png.get(), rows_in(pixels, values.extent[1]).data());
  png_write_end(png.get(), nullptr);
  write_atomically(file, bytes);
}

std::string png_description(const Path& file) try {
  check_not_special(file);
  return read_by_signature(file, {}).description;
} catch (const Error&) {
  return {};
}

}  // namespace voxtrain
