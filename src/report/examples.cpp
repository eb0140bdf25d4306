#include <png.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "colours.hpp"
#include "sections.hpp"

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

std::vector<Colour> overlay_of(const Snapshot& snapshot, int plane) {
  const auto [rows, columns] = snapshot.sizes[plane];
  const auto at = [&, last = std::array{rows - 1, columns - 1}](Snapshot::Layer layer, int row,
                                                                int column) {
    return snapshot.planes[plane][layer][std::clamp(row, 0, last[0]) * Snapshot::side +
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
  return pixels;
}

/// Unless the scan is 2-D, its sides and the slice are marked.
PageData plane_data(const Snapshot& snapshot, int plane, const std::string& channel) {
  const auto [rows, columns] = snapshot.sizes[plane];
  const bool is_2d = snapshot.extent[0] == 1;
  const char* name = is_2d ? "image" : std::array{"axial", "coronal", "sagittal"}[plane];
  constexpr std::array top_right_bottom_left{"A L P R", "S L I R", "S P I A"};
  std::string place = is_2d ? "" : concat(channel.empty() ? "" : ", ", name);
  if (snapshot.extent[0] > 1)
    place += concat(' ', snapshot.slices[plane] + 1, '/', snapshot.extent[plane]);
  return {{"name", name},
          {"width", 3 * columns / 2},
          {"png", base64_of(png_of(overlay_of(snapshot, plane), rows, columns))},
          {"sides", is_2d ? std::vector<std::string>() : split(top_right_bottom_left[plane], ' ')},
          {"channel", channel},
          {"place", place}};
}

}  // namespace

PageData examples_of(const Evaluation& evaluation) {
  // Of the best case, the median and the worst. Folds need not have drawn as many channels.
  std::vector<std::vector<const Snapshot*>> places;
  for (const Snapshot& snapshot : evaluation.snapshots) {
    if (places.empty() || snapshot.channel == 0) places.emplace_back();
    places.back().push_back(&snapshot);
  }
  if (places.size() < 3) return nullptr;
  const bool are_2d = places[0][0]->extent[0] == 1;
  const auto case_at = [&](std::size_t place) { return places[place][0]->case_index; };
  PageData cases;
  for (const std::size_t place : {2, 1, 0}) {
    // With few cases, one may have several places.
    if (place < 2 && (case_at(place) == case_at(2) || (place == 1 && case_at(1) == case_at(0))))
      continue;
    std::vector<PageData> rows(1);
    for (const Snapshot* snapshot : places[place]) {
      const bool is_named = places[place].size() > 1 &&
                            std::cmp_less(snapshot->channel, evaluation.channel_names.size());
      if (snapshot->channel > 0 && !are_2d) rows.emplace_back();
      for (int plane = 0; plane < (are_2d ? 1 : 3); ++plane)
        rows.back().push_back(plane_data(
            *snapshot, plane, is_named ? evaluation.channel_names[snapshot->channel] : ""));
    }
    constexpr std::array titles{"Best", "Median", "Worst"};
    cases.push_back({{"title", case_at(0) == case_at(2) ? "The only case" : titles[place]},
                     {"name", evaluation.scores.cases[case_at(place)]},
                     {"dice", show({evaluation.scores.case_mean(Scores::dice, case_at(place))}, 3)},
                     {"rows", rows}});
  }
  return {{"are_2d", are_2d}, {"cases", cases}};
}

}  // namespace voxtrain
