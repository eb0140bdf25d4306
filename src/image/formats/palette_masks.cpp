// A labelling tool's palette only shows a mask's labels, which are its indices. An optimiser's
// palette is there to save room, and its indices are in any order.
#include <algorithm>
#include <map>
#include <set>

#include "voxtrain/image/raster.hpp"

namespace voxtrain {
namespace {

constexpr Colour black_ink{};
constexpr Colour white_paper{255, 255, 255};

std::size_t commonest_on_the_border(const Volume<float>& indices, std::size_t entries) {
  std::vector<int> counts(entries);
  const auto count = [&](int y, int x) { ++counts[static_cast<int>(indices.at({0, y, x}))]; };
  for (int y = 0; y < indices.extent[1]; ++y) count(y, 0), count(y, indices.extent[2] - 1);
  for (int x = 0; x < indices.extent[2]; ++x) count(0, x), count(indices.extent[1] - 1, x);
  return std::ranges::max_element(counts) - counts.begin();
}

}  // namespace

std::vector<Segment> read_palette_as_labels(Raster& mask) {
  const std::vector<Colour>& palette = mask.palette;
  auto& pixels = mask.samples.front().values;
  std::vector<bool> is_used(palette.size());
  for (const float index : pixels) is_used[static_cast<std::size_t>(index)] = true;
  std::map<Colour, int> labels;
  for (int index = 0; index < std::ssize(palette); ++index) {
    if (is_used[index]) labels.emplace(palette[index], index);
  }
  const auto relabel = [&] {
    for (float& value : pixels) value = labels[palette[static_cast<std::size_t>(value)]];
  };
  const bool has_repeats = std::ranges::count(is_used, true) > std::ssize(labels);

  if (std::ranges::all_of(palette, [](const Colour& c) { return c[0] == c[1] && c[0] == c[2]; })) {
    const bool is_black_and_white =
        !mask.keeps_white && std::ranges::all_of(palette, [](const Colour& c) {
          return c == black_ink || c == white_paper;
        });
    if (!is_black_and_white || palette.front() != black_ink) {
      for (auto& [grey, label] : labels) label = is_black_and_white ? grey[0] / 255 : grey[0];
      relabel();
    }
    if (!labels.contains(white_paper)) return {};
    return {{concat(colour_mark, "white"), 0, labels[white_paper]}};
  }

  const std::size_t outside = commonest_on_the_border(mask.samples.front(), palette.size());
  const Colour ground = palette[outside];
  const bool is_shuffled =
      outside != 0 && palette.front() != black_ink &&
      (ground == black_ink || (ground == white_paper && !labels.contains(black_ink)));
  if (is_shuffled) {
    for (int next = std::ssize(labels) - 1; auto& [colour, label] : labels)
      label = colour == ground ? 0 : next--;
    relabel();
    mask.doubts.push_back(doubt_about(
        mask.file, Doubt::odd_values, "its palette does not begin with the background, so ",
        ground == black_ink ? "black" : "white",
        " is taken for 0, and its other colours are numbered from the reddest; save masks in grey, "
        "with a value for each label"));
  }
  // An optimiser leaves out the colours that are not in use, and the others move up.
  bool is_trimmed = true;
  for (std::size_t i = 0; i < palette.size(); ++i)
    is_trimmed = is_trimmed && (is_used[i] || palette[i] == black_ink);
  std::vector<Segment> colours;
  for (const auto& [colour, label] : labels) {
    if (label == 0 || (has_repeats && !is_shuffled)) continue;
    colours.push_back(
        {concat(colour_mark, +colour[0], ' ', +colour[1], ' ', +colour[2]), 0, label});
    if (is_trimmed)
      colours.push_back({concat(colour_mark, "of label ", label), 0,
                         (colour[0] * 256 + colour[1]) * 256 + colour[2]});
  }
  return colours;
}

}  // namespace voxtrain
