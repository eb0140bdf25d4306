#include <png.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include <map>
#include "colours.hpp"
#include "sections.hpp"
#include "voxtrain/scores/mask_scores.hpp"

namespace voxtrain {
namespace {

/// Brighter than the label's tint, so that it shows on that.
Colour outline_of(int label) {
  Colour colour = colour_of(label);
  const int brightest = std::ranges::max(colour);
  for (std::uint8_t& part : colour) part = static_cast<std::uint8_t>(255 * part / brightest);
  return colour;
}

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
                               [](int grey, int tint) { return (13 * grey + 7 * tint) / 20; });
      const int truth = at(Snapshot::reference, row, column);
      if (truth > 0 && (at(Snapshot::reference, row - 1, column) != truth ||
                        at(Snapshot::reference, row + 1, column) != truth ||
                        at(Snapshot::reference, row, column - 1) != truth ||
                        at(Snapshot::reference, row, column + 1) != truth))
        pixel = outline_of(truth - 1);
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

/// Lines of planes: one for each channel of a volume, or one for all of a picture's.
std::vector<PageData> plane_rows(std::span<const Snapshot> channels, const Evaluation& evaluation,
                                 std::size_t most) {
  const bool is_2d = channels.front().extent[0] == 1;
  std::vector<PageData> rows(1);
  for (const Snapshot& snapshot : channels.first(std::min(most, channels.size()))) {
    const bool is_named =
        channels.size() > 1 && std::cmp_less(snapshot.channel, evaluation.channel_names.size());
    if (snapshot.channel > 0 && !is_2d) rows.emplace_back();
    for (int plane = 0; plane < (is_2d ? 1 : 3); ++plane)
      rows.back().push_back(
          plane_data(snapshot, plane, is_named ? evaluation.channel_names[snapshot.channel] : ""));
  }
  return rows;
}

std::string worst_label_of(const Scores& scores, std::size_t row) {
  const std::size_t label = worst_label(scores, row);
  if (scores.labels.size() == 1 || !scores.knows(row, label)) return "";
  return concat(scores.labels[label].name, ' ', fixed(scores.at(Scores::dice, row, label), 3));
}

}  // namespace

PageData examples_of(const Evaluation& evaluation) {
  // In the order of `rows_to_draw`. Folds need not have drawn as many channels.
  std::vector<std::span<const Snapshot>> places;
  for (const Snapshot& snapshot : evaluation.snapshots) {
    if (places.empty() || snapshot.channel == 0) places.emplace_back(&snapshot, 0);
    places.back() = {places.back().data(), places.back().size() + 1};
  }
  if (places.size() < 3) return nullptr;
  const Scores& scores = evaluation.scores;
  const auto case_at = [&](std::size_t place) { return places[place].front().case_index; };
  const std::vector<std::int64_t> order = best_first(scores);

  // By how many cases are worse. With few cases, one may have several places.
  std::map<std::ptrdiff_t, PageData> cases;
  std::vector<std::size_t> titled_first{2, 0, 1};
  for (std::size_t place = 3; place < places.size(); ++place) titled_first.push_back(place);
  for (const std::size_t place : titled_first) {
    const std::ptrdiff_t worse =
        std::ranges::find(order.rbegin(), order.rend(), case_at(place)) - order.rbegin();
    if (cases.contains(worse)) continue;
    constexpr std::array titles{"Best", "Median", "Worst"};
    const bool is_titled = place < titles.size();
    cases[worse] = {
        {"title", case_at(0) == case_at(2) ? "The only case"
                  : is_titled              ? titles[place]
                                           : concat("Worst but ", worse)},
        {"name", scores.cases[case_at(place)]},
        {"dice", show({scores.case_mean(Scores::dice, case_at(place))}, 3)},
        {"worst_label", worst_label_of(scores, case_at(place))},
        {"rows", plane_rows(places[place], evaluation, is_titled ? places[place].size() : 4)}};
  }
  PageData data{{"are_2d", places[0].front().extent[0] == 1}};
  for (auto& [worse, example] : cases) data["cases"].push_back(std::move(example));
  return data;
}

}  // namespace voxtrain
