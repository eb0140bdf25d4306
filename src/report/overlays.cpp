#include <png.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "html.hpp"

namespace voxtrain {
namespace {

/// It stands out from every grey, and from the labels' tints.
constexpr Colour outline{255, 245, 0};

std::string png_of(const std::vector<Colour>& pixels, int rows, int columns) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(columns),
                  .height = static_cast<png_uint_32>(rows),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  const bool written =
      png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.data(), 0, nullptr) != 0;
  require(written, "libpng failed: ", image.message);
  bytes.resize(size);
  return bytes;
}

std::string base64_of(const std::string& bytes) {
  namespace iterators = boost::archive::iterators;
  using Encoder =
      iterators::base64_from_binary<iterators::transform_width<std::string::const_iterator, 6, 8>>;
  return std::string(Encoder(bytes.begin()), Encoder(bytes.end())) +
         std::string((3 - bytes.size() % 3) % 3, '=');
}

}  // namespace

std::string overlay_figure(const Snapshot& picture, int plane, const std::string& channel) {
  const auto [rows, columns] = picture.sizes[plane];
  const auto at = [&, last = std::array{rows - 1, columns - 1}](Snapshot::Layer layer, int row,
                                                                int column) {
    return picture.planes[plane][layer][std::clamp(row, 0, last[0]) * Snapshot::side +
                                        std::clamp(column, 0, last[1])];
  };
  std::vector<Colour> pixels;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) {
      Colour& pixel = pixels.emplace_back();
      pixel.fill(at(Snapshot::image, row, column));
      if (const int label = at(Snapshot::predicted, row, column); label > 0)
        std::ranges::transform(pixel, colour_of(label - 1), pixel.begin(),
                               [](int grey, int tint) { return (11 * grey + 9 * tint) / 20; });
      const int truth = at(Snapshot::reference, row, column);
      if (truth > 0 && (at(Snapshot::reference, row - 1, column) != truth ||
                        at(Snapshot::reference, row + 1, column) != truth ||
                        at(Snapshot::reference, row, column - 1) != truth ||
                        at(Snapshot::reference, row, column + 1) != truth))
        pixel = outline;
    }
  }
  const bool is_2d = picture.extent[0] == 1;
  const char* name = is_2d ? "image" : std::array{"axial", "coronal", "sagittal"}[plane];
  std::string sides;
  // Top, right, bottom and left.
  for (int i = 0; i < 4 && !is_2d; ++i)
    sides +=
        concat("<b class='side", i, "'>", std::array{"ALPR", "SLIR", "SPIA"}[plane][i], "</b>");
  std::string place = is_2d ? "" : concat(channel.empty() ? "" : ", ", name);
  if (picture.extent[0] > 1)
    place += concat(' ', picture.slices[plane] + 1, '/', picture.extent[plane]);
  return concat("<figure><div class='plane'><img alt='", name, "' width='", 3 * columns / 2,
                "' src='data:image/png;base64,", base64_of(png_of(pixels, rows, columns)), "'>",
                sides, "</div><small>", escaped(channel), place, "</small></figure>");
}

}  // namespace voxtrain
