#include "tiff_file.hpp"

#include <cstdio>
#include <fstream>
#include <map>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"

namespace voxtrain {
namespace {

int keep_tiff_error(TIFF* /*tiff*/, void* first, const char* /*module*/, const char* format,
                    va_list parts) {
  std::array<char, 200> text{};
  auto& kept = *static_cast<std::string*>(first);
  if (kept.empty() && std::vsnprintf(text.data(), text.size(), format, parts) > 0)
    kept = text.data();
  return 1;
}

/// Most are about tags. But libjpeg only warns of damaged pixels, and makes them grey.
int heed_tiff_warning(TIFF* tiff, void* first, const char* module, const char* format,
                      va_list parts) {
  const bool is_damage = module != nullptr && std::string_view(module) == "JPEGLib";
  return is_damage ? keep_tiff_error(tiff, first, module, format, parts) : 1;
}

/// From values of any width, which follow each other with the highest bit first.
void unpack_bits(const std::byte* bytes, int bits, bool is_signed, std::size_t first,
                 std::size_t stride, std::span<float> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t start = (first + i * stride) * bits;
    std::int64_t value = 0;
    for (std::size_t bit = start; bit < start + bits; ++bit) {
      // libtiff has already put three whole bytes into the machine's order.
      const std::size_t byte = bits == 24 ? 2 * (start / 8 + 1) - bit / 8 : bit / 8;
      value = 2 * value + (std::to_integer<int>(bytes[byte]) >> (7 - bit % 8)) % 2;
    }
    const bool is_negative = is_signed && value >> (bits - 1) != 0;
    values[i] = static_cast<float>(is_negative ? value - (std::int64_t{1} << bits) : value);
  }
}

/// An alpha is mostly clear or opaque, or else the same throughout.
bool looks_like_a_band(const Volume<float>& sample) {
  const auto [least, most] = std::ranges::minmax(sample.values);
  const auto is_between = [low = least, high = most](float value) {
    return value > low && value < high;
  };
  return 2 * std::ranges::count_if(sample.values, is_between) > std::ssize(sample.values);
}

}  // namespace

struct TiffFile::Layout {
  const VoxelType* type;  ///< the least that holds its values
  int bits;
  int samples;
  int photometry;
  bool is_planar;
  bool needs_libtiffs_colours;
};

TiffFile::TiffFile(Path file) : file_(std::move(file)) {
  const Handle<TIFFOpenOptions*, TIFFOpenOptionsFree> options(TIFFOpenOptionsAlloc());
  if (options.get() == nullptr) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_tiff_error, &error_);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), heed_tiff_warning, &error_);
  // Not mapped, since a file that shrinks meanwhile would then end the program.
  TIFF* opened = TIFFOpenExt(file_.c_str(), "rm", options.get());
  check(opened != nullptr);
  tiff_ = Handle<TIFF*, TIFFClose>(opened);
  description = tag<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  list_pages();
  if (pages_.size() == 1) count_unlisted_pages();
}

void TiffFile::check(bool is_sound) const {
  if (is_sound) return;
  const bool lacks_a_codec = error_.find("not configured") != std::string::npos ||
                             error_.find("not implemented") != std::string::npos;
  fail(file_.string(), ": cannot be read as TIFF (", error_.empty() ? "it ends early" : error_,
       lacks_a_codec ? "); save it with LZW or Deflate" : "); copy it again");
}

template <class Value>
Value TiffFile::tag(std::uint32_t number, Value otherwise) const {
  Value value{};
  return TIFFGetField(tiff_.get(), number, &value) == 1 ? value : otherwise;
}

void TiffFile::list_pages() {
  std::map<std::array<std::uint64_t, 3>, std::vector<std::uint64_t>> by_size;
  std::int64_t whole_pages = 0;
  for (bool has_page = true; has_page;) {
    const std::uint64_t rows = tag<std::uint32_t>(TIFFTAG_IMAGELENGTH);
    const bool is_a_copy =
        (tag<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
    by_size[{is_a_copy ? 0U : 1U, rows * tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH), rows}].push_back(
        TIFFCurrentDirOffset(tiff_.get()));
    whole_pages += is_a_copy ? 0 : 1;
    has_page = TIFFLastDirectory(tiff_.get()) == 0;
    check(!has_page || TIFFReadDirectory(tiff_.get()) == 1);
  }
  pages_ = by_size.rbegin()->second;
  if (whole_pages > pages())
    doubts.push_back(doubt_about(file_, Doubt::unread_files, "has pages of several sizes, and its ",
                                 counted(whole_pages - pages(), "smaller page"),
                                 " are not read; save each that matters as a file of its own"));
}

void TiffFile::count_unlisted_pages() {
  check(TIFFSetSubDirectory(tiff_.get(), pages_.front()) == 1);
  const Layout page = layout();
  if (tag<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE) != COMPRESSION_NONE ||
      TIFFIsTiled(tiff_.get()) != 0 || std::cmp_not_equal(page.bits, 8 * page.type->bytes))
    return;
  const double values = 1.0 * tag<std::uint32_t>(TIFFTAG_IMAGELENGTH) *
                        tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH) * page.samples;
  const double bytes = static_cast<double>(std::filesystem::file_size(file_)) -
                       static_cast<double>(TIFFGetStrileOffset(tiff_.get(), 0));
  const double present = std::floor(8 * bytes / (values * page.bits));
  const double promised = described_pages(description, values);
  // One slice that was taken out of a stack may still have its description.
  if (present < 2 || promised < 2) return;
  check(present >= promised);
  unlisted_ = static_cast<std::int64_t>(promised) - 1;
}

TiffFile::Layout TiffFile::layout() const {
  const int bits = tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1);
  const int format = tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  const int width = static_cast<int>(std::bit_ceil(std::max(8U, static_cast<unsigned>(bits))));
  const bool is_float = format == SAMPLEFORMAT_IEEEFP;
  const VoxelType* type = voxel_type_named(concat(is_float                     ? "float"
                                                  : format == SAMPLEFORMAT_INT ? "int"
                                                                               : "uint",
                                                  width));
  if (type == nullptr || format > SAMPLEFORMAT_VOID || bits == 0 ||
      (bits != width && (is_float || bits > 32)))
    fail(file_.string(), ": its pixels are ", format > SAMPLEFORMAT_VOID ? "complex " : "",
         "numbers of ", bits, " bits; save them as ordinary integers or floats");
  require(tag<std::uint32_t>(TIFFTAG_IMAGEDEPTH, 1) == 1, file_.string(),
          ": has a whole volume in one page; save it with a page for each slice");

  const int photometry = tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  const int compression = tag<std::uint16_t>(TIFFTAG_COMPRESSION);
  const int samples = tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1);
  const bool is_planar = tag<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  // The codec turns luma and chroma into colours exactly as for a JPEG file.
  const bool is_left_to_jpeg =
      photometry == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG && !is_planar;
  if (is_left_to_jpeg)
    check(TIFFSetField(tiff_.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB) == 1);
  const bool needs_colours = samples >= 3 && !is_left_to_jpeg &&
                             (compression == COMPRESSION_OJPEG || photometry == PHOTOMETRIC_YCBCR ||
                              photometry == PHOTOMETRIC_CIELAB || photometry == PHOTOMETRIC_LOGLUV);
  if (needs_colours) return {voxel_type_named("uint8"), 8, 3, PHOTOMETRIC_RGB, false, true};
  return {type, bits, samples, photometry, is_planar, false};
}

void TiffFile::read_blocks(Raster& raster, const Layout& layout) {
  TIFF* tiff = tiff_.get();
  const std::int64_t rows = raster.samples.front().extent[1];
  const std::int64_t columns = raster.samples.front().extent[2];
  const bool is_tiled = TIFFIsTiled(tiff) != 0;
  const std::int64_t width = is_tiled ? tag<std::uint32_t>(TIFFTAG_TILEWIDTH) : columns;
  const std::int64_t height =
      is_tiled ? tag<std::uint32_t>(TIFFTAG_TILELENGTH)
               : std::min<std::int64_t>(tag<std::uint32_t>(TIFFTAG_ROWSPERSTRIP, rows), rows);
  const std::size_t stride = layout.is_planar ? 1 : layout.samples;
  const std::int64_t row_bytes =
      divide_up(width * static_cast<std::int64_t>(stride) * layout.bits, 8);
  const tmsize_t size = is_tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff);
  check(size > 0 && width > 0 && height > 0);
  check_memory(static_cast<double>(size), file_.string(), "reading it");
  Bytes block(size);

  const auto read_block = [&](std::size_t plane, std::int64_t top, std::int64_t left) {
    const std::uint32_t index =
        is_tiled ? TIFFComputeTile(tiff, left, top, 0, plane) : TIFFComputeStrip(tiff, top, plane);
    if (is_tiled && TIFFGetStrileByteCount(tiff, index) == 0) return check(error_.empty());
    const std::int64_t count = std::min(height, rows - top);
    const tmsize_t got =
        (is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, index, block.data(), size);
    check(got / row_bytes >= count && got > 0 && error_.empty());
    for (std::int64_t y = 0; y < count; ++y) {
      for (std::size_t sample = 0; sample < stride; ++sample) {
        const auto values =
            std::span(raster.samples[plane + sample].values)
                .subspan((top + y) * columns + left, std::min(width, columns - left));
        const std::byte* row = &block[y * row_bytes];
        if (std::cmp_equal(layout.bits, 8 * layout.type->bytes)) {
          layout.type->decode(row + sample * layout.type->bytes, {.stride = stride}, values);
        } else {
          unpack_bits(row, layout.bits, layout.type->name[0] == 'i', sample, stride, values);
        }
      }
    }
  };
  for (std::size_t plane = 0; plane < raster.samples.size(); plane += stride) {
    for (std::int64_t top = 0; top < rows; top += height) {
      for (std::int64_t left = 0; left < columns; left += width) read_block(plane, top, left);
    }
  }
}

void TiffFile::read_unlisted(Raster& raster, std::int64_t page) const {
  Bytes pixels(raster.bytes());
  std::ifstream stream(file_, std::ios::binary);
  stream.seekg(
      static_cast<std::streamoff>(TIFFGetStrileOffset(tiff_.get(), 0) + page * pixels.size()));
  check(stream.read(reinterpret_cast<char*>(pixels.data()), std::ssize(pixels)).good());
  const bool swapped = TIFFIsByteSwapped(tiff_.get()) != 0;
  if (!layout().is_planar) return raster.decode(pixels, swapped);
  for (const std::byte* plane = pixels.data(); Volume<float>& sample : raster.samples) {
    raster.type->decode(plane, {.swapped = swapped}, sample.values);
    plane += pixels.size() / raster.samples.size();
  }
}

void TiffFile::read_as_rgb(Raster& raster) const {
  const Extent& extent = raster.samples.front().extent;
  std::vector<std::uint32_t> pixels(voxels(extent));
  // Asked for the file's own orientation, it flips nothing.
  check(TIFFReadRGBAImageOriented(tiff_.get(), extent[2], extent[1], pixels.data(),
                                  raster.orientation, 1) == 1 &&
        error_.empty());
  for (unsigned colour = 0; colour < 3; ++colour)
    std::ranges::transform(pixels, raster.samples[colour].values.begin(),
                           [&](std::uint32_t pixel) { return pixel >> (8 * colour) & 0xffU; });
}

void TiffFile::interpret(Raster& raster, const Layout& layout, bool as_mask) const {
  const bool is_unsigned = layout.type->name[0] == 'u';
  const bool has_lookup_for_show = description.starts_with("ImageJ=");
  const float full = std::ldexp(1.0F, layout.bits) - 1;
  const int colours =
      layout.photometry == PHOTOMETRIC_SEPARATED                                       ? 4
      : layout.photometry == PHOTOMETRIC_RGB || layout.photometry == PHOTOMETRIC_YCBCR ? 3
                                                                                       : 1;
  std::uint16_t extras = 0;
  const std::uint16_t* kinds = nullptr;
  if (layout.samples == colours + 1) {
    const bool is_declared =
        TIFFGetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds) == 1 && extras == 1 &&
        *kinds != EXTRASAMPLE_UNSPECIFIED;
    const auto [least, most] = std::ranges::minmax(raster.samples.back().values);
    const bool is_a_band = looks_like_a_band(raster.samples.back());
    // Unless it is told otherwise, tifffile calls any four planes RGBA.
    const bool are_any_planes = is_a_band && layout.is_planar && description.starts_with('{');
    raster.ends_in_alpha =
        is_declared ? !are_any_planes : least == most || (colours == 3 && !is_a_band);
    if (raster.ends_in_alpha && is_a_band)
      raster.doubts.push_back(doubt_about(
          file_, Doubt::odd_values,
          "its last sample varies as an image does, but is declared to be alpha, and is dropped; "
          "to keep it, save the samples as grey ones"));
  }
  if (colours == 4 && layout.samples >= 4 && is_unsigned) raster.mix_inks(full);

  // A mask keeps its bits, since tifffile and ImageJ write masks so, and mean 0 for background.
  if (layout.photometry == PHOTOMETRIC_MINISWHITE && is_unsigned && !as_mask &&
      !has_lookup_for_show) {
    for (float& value : raster.samples.front().values) value = full - value;
    raster.doubts.push_back(doubt_about(file_, Doubt::converted,
                                        "has white as zero, and is inverted as viewers show it"));
  }
  std::array<const std::uint16_t*, 3> map{};
  if (layout.photometry != PHOTOMETRIC_PALETTE || has_lookup_for_show || !is_unsigned ||
      layout.bits > 16 ||
      TIFFGetField(tiff_.get(), TIFFTAG_COLORMAP, map.data(), &map[1], &map[2]) != 1)
    return;
  const std::size_t entries = std::size_t{1} << static_cast<unsigned>(layout.bits);
  // Some writers give only eight of a colour's sixteen bits.
  const bool is_narrow = std::ranges::all_of(map, [&](const std::uint16_t* levels) {
    return std::ranges::max(std::span(levels, entries)) < 256;
  });
  for (std::size_t i = 0; i < entries; ++i) {
    Colour& colour = raster.palette.emplace_back();
    for (std::size_t c = 0; c < 3; ++c) colour[c] = map[c][i] / (is_narrow ? 1 : 256);
  }
  raster.samples.resize(raster.ends_in_alpha ? 2 : 1);
}

Raster TiffFile::read(std::int64_t page, bool as_mask) {
  const std::uint64_t place = pages_[unlisted_ > 0 ? 0 : page];
  check(TIFFCurrentDirOffset(tiff_.get()) == place || TIFFSetSubDirectory(tiff_.get(), place) == 1);
  error_.clear();  // what a tag that we do not read has caused
  const Layout own = layout();
  // Before its pixels are allocated. Small files that overstate their last strip are still read.
  constexpr std::uint64_t slack = 1U << 24U;
  check(TIFFGetStrileByteCount(tiff_.get(), 0) <= std::filesystem::file_size(file_) + slack);
  Raster raster(file_, tag<std::uint32_t>(TIFFTAG_IMAGELENGTH),
                tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH), own.samples, *own.type);
  const int compression = tag<std::uint16_t>(TIFFTAG_COMPRESSION);
  raster.is_lossy = compression == COMPRESSION_JPEG || compression == COMPRESSION_OJPEG;
  raster.orientation = tag<std::uint16_t>(TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
  if (own.needs_libtiffs_colours) {
    read_as_rgb(raster);
  } else if (unlisted_ > 0) {
    read_unlisted(raster, page);
  } else {
    read_blocks(raster, own);
  }
  interpret(raster, own, as_mask);
  return raster;
}

}  // namespace voxtrain
