#include <gif_lib.h>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/handle.hpp"
#include "voxtrain/image/raster.hpp"

namespace voxtrain {
namespace {

int close_gif(GifFileType* gif) { return DGifCloseFile(gif, nullptr); }

int read_from_view(GifFileType* gif, GifByteType* to, int count) {
  auto& rest = *static_cast<std::string_view*>(gif->UserData);
  const std::size_t taken = rest.copy(reinterpret_cast<char*>(to), count);
  rest.remove_prefix(taken);
  return static_cast<int>(taken);
}

}  // namespace

Scan read_gif(const std::string& bytes, const Path& file, const ScanOptions& options) {
  const auto damaged = [&](int error) {
    const char* cause = GifErrorString(error);
    fail(file.string(), ": is not a sound GIF (", cause != nullptr ? cause : "it has no image",
         "); copy it again");
  };
  std::string_view rest = bytes;
  int error = 0;
  GifFileType* gif = DGifOpen(&rest, read_from_view, &error);
  if (gif == nullptr) damaged(error);
  const Handle<GifFileType*, close_gif> owner(gif);
  if (DGifSlurp(gif) != GIF_OK || gif->ImageCount < 1) damaged(gif->Error);

  const SavedImage& image = gif->SavedImages[0];
  const GifImageDesc& place = image.ImageDesc;
  require(gif->ImageCount == 1 && place.Width == gif->SWidth && place.Height == gif->SHeight,
          file.string(), ": is an animated GIF, or a part of one; save each frame as PNG");
  Raster raster(file, gif->SHeight, gif->SWidth, 1, *voxel_type_named("uint8"));
  raster.keeps_white = true;
  raster.decode(std::as_bytes(std::span(image.RasterBits, raster.bytes())));
  if (const auto* map = place.ColorMap != nullptr ? place.ColorMap : gif->SColorMap) {
    for (const auto& [red, green, blue] : std::span(map->Colors, map->ColorCount))
      raster.palette.push_back({red, green, blue});
  }
  return picture_from(std::move(raster), options);
}

}  // namespace voxtrain
