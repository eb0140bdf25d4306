#include <array>
#include <cstdio>

// jpeglib.h needs <cstdio>, and jerror.h needs jpeglib.h.
#include <jpeglib.h>
//
#include <jerror.h>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/handle.hpp"
#include "voxtrain/image/raster.hpp"

namespace voxtrain {
namespace {

[[noreturn]] void throw_jpeg_error(j_common_ptr jpeg) {
  std::array<char, JMSG_LENGTH_MAX> cause{};
  jpeg->err->format_message(jpeg, cause.data());
  fail(static_cast<const Path*>(jpeg->client_data)->string(), ": cannot be read as JPEG (",
       cause.data(), "); copy it again, or save it as PNG");
}

/// libjpeg only warns of pixels that are missing or damaged, and fills them in with grey.
void heed_jpeg_warning(j_common_ptr jpeg, int level) {
  constexpr std::array harmless{JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR, JWRN_ADOBE_XFORM,
                                JWRN_NOT_SEQUENTIAL};
  if (level < 0 && std::ranges::count(harmless, jpeg->err->msg_code) == 0) throw_jpeg_error(jpeg);
}

}  // namespace

Scan read_jpeg(const std::string& bytes, const Path& file, const ScanOptions& options) {
  Path name = file;
  jpeg_error_mgr errors{};
  jpeg_decompress_struct jpeg{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg.client_data = &name;
  errors.error_exit = throw_jpeg_error;
  errors.emit_message = heed_jpeg_warning;
  jpeg_create_decompress(&jpeg);
  const Handle<j_decompress_ptr, jpeg_destroy_decompress> owner(&jpeg);

  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(&jpeg, TRUE);
  Raster raster(file, jpeg.image_height, jpeg.image_width, jpeg.num_components,
                *voxel_type_named("uint8"));
  raster.is_lossy = true;
  for (const auto* marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view block(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (block.size() > 6 && block.starts_with("Exif")) raster.read_exif(block.substr(6));
  }
  Bytes pixels(raster.bytes());
  jpeg_start_decompress(&jpeg);
  while (jpeg.output_scanline < jpeg.output_height) {
    auto* row = reinterpret_cast<JSAMPROW>(
        &pixels[pixels.size() / jpeg.output_height * jpeg.output_scanline]);
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  raster.decode(pixels);
  if (jpeg.out_color_space == JCS_CMYK) {
    for (Volume<float>& ink : raster.samples) {
      for (float& value : ink.values) value = 255 - value;  // as Photoshop stores them
    }
    raster.mix_inks(255);
  }
  return picture_from(std::move(raster), options);
}

}  // namespace voxtrain
