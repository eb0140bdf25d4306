#include <bitset>

#include "voxtrain/base/error.hpp"
#include "voxtrain/cases/masks.hpp"

namespace voxtrain {
namespace {

/// Where the pixels of one grey lie in their slices.
struct GreySpread {
  std::int64_t pixels = 0;
  std::int64_t inside = 0;    ///< with only their own grey around them
  std::int64_t on_slope = 0;  ///< beside a lighter one
  std::int64_t alone = 0;     ///< as the dots that mark cells are

  [[nodiscard]] bool fills_an_area() const { return 20 * inside > pixels; }
};

using Greys = std::array<GreySpread, 256>;

Greys spread_of(const Volume<std::uint16_t>& mask, int step) {
  Greys greys;
  const std::int64_t width = mask.extent[2];
  const Extent inner{mask.extent[0], std::max(mask.extent[1] - 2, 0),
                     std::max(mask.extent[2] - 2, 0)};
  for_each_position(inner, [&](const Extent& at) {
    const std::uint16_t* middle = &mask.values[offset_of(at, mask.extent) + width + 1];
    if (*middle == 0) return;
    const auto [least, most] = std::minmax({middle[-width], middle[-1], middle[1], middle[width]});
    GreySpread& own = greys[*middle / step];
    ++own.pixels;
    own.inside += least == *middle && most == *middle ? 1 : 0;
    own.on_slope += most > *middle ? 1 : 0;
    own.alone += most == 0 ? 1 : 0;
  });
  return greys;
}

/// Within this of black or white lies what JPEG makes of an edge.
constexpr int ringing = 32;

bool is_middle_grey(int grey) { return grey >= ringing && grey < 256 - ringing; }

/// Many greys that are only fringes; or a few that are all on the way up to white.
bool has_soft_edges(const Greys& greys) {
  int present = 1;
  int fringes = 0;
  int middle = 0;
  GreySpread all;
  bool has_areas = false;
  for (int grey = 1; grey < 255; ++grey) {
    const GreySpread& own = greys[grey];
    if (own.pixels == 0) continue;
    ++present;
    fringes += own.inside == 0 && own.alone < own.pixels ? 1 : 0;
    has_areas = has_areas || own.fills_an_area();
    if (!is_middle_grey(grey)) continue;
    ++middle;
    all.pixels += own.pixels;
    all.on_slope += own.on_slope;
  }
  if (fringes >= 6 && 2 * fringes > present + 1) return true;
  if (has_areas || greys[255].pixels == 0) return false;
  return middle == 0 ? greys[254].pixels > 0 && greys[1].pixels > 0
                     : middle >= 2 && 2 * all.on_slope > all.pixels;
}

}  // namespace

void harden_soft_edges(Mask& mask, const Labelling& labelling, bool is_lossy) {
  auto& values = mask.values.values;
  const int top = std::ranges::max(values);
  const int white = top == max_label_value ? top : 255;
  if (top == 0 || top > white || (top < 2 * ringing && !is_lossy)) return;
  std::bitset<max_label_value + 1> undeclared;
  for (const std::uint16_t value : values) undeclared[value] = true;
  undeclared.reset(0).reset(white).reset(labelling.ignored.value_or(0));
  for (const LabelPlan& label : labelling.labels) undeclared.reset(label.value);
  if (!is_lossy && undeclared.count() < 2) return;

  const Greys greys = spread_of(mask.values, white / 255);
  if (!is_lossy && !has_soft_edges(greys)) return;
  bool is_binary = 4 * top >= 3 * white;
  for (int grey = ringing; is_middle_grey(grey); ++grey)
    is_binary = is_binary && !(greys[grey].fills_an_area() && greys[grey].inside > 3);
  const char* cause = is_lossy ? "is a mask in JPEG, which changes the values near every edge"
                               : "is a mask with soft edges, as after JPEG or a smooth resizing";
  require(is_binary, mask.file.string(), ": ", cause,
          ", and is not plainly black and white; save the original without loss, and resize it "
          "only by nearest neighbour");
  for (std::uint16_t& value : values) value = 2 * value < white ? 0 : white;
  mask.doubts.push_back(doubt_about(mask.file, Doubt::converted, cause,
                                    "; all from a half up is taken for ", white,
                                    ", and the rest for 0"));
}

}  // namespace voxtrain
