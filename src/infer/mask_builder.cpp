#include "voxtrain/infer/mask_builder.hpp"

#include <cmath>

namespace voxtrain {

void check_finite(std::span<const float> probabilities) {
  require(std::ranges::count_if(probabilities,
                                [](float value) { return !(std::abs(value) < HUGE_VALF); }) == 0,
          "the network's output is not finite; check the scan's intensities, and that training did "
          "not diverge");
}

MaskBuilder::MaskBuilder(const CaseGeometry& geometry, const Labelling& labelling,
                         bool keeps_probabilities)
    : geometry_(geometry),
      has_regions_(!labelling.regions.empty()),
      values_{0},
      outputs_(static_cast<int>(has_regions_ ? labelling.regions.size() : labelling.labels.size())),
      map_(geometry.box.extent, geometry.extent),
      result_{ValueMask(geometry.original_extent)} {
  for (const RegionPlan& region : labelling.scored()) values_.push_back(region.painted);
  if (!keeps_probabilities) return;
  for (int output = 0; output < outputs_; ++output)
    result_.probabilities.emplace_back(geometry.original_extent);
  if (!has_regions_)
    std::ranges::fill(result_.probabilities.front().values,
                      1.0F);  // what was cropped is background
}

void MaskBuilder::start(const Band& band) {
  band_ = band;
  added_ = written_ = 0;
}

void MaskBuilder::find_winners(Slice& slice) const {
  const std::size_t area = slice.probabilities.size() / outputs_;
  std::vector<float> to_beat(area, has_regions_ ? 0.5F : -1.0F);
  slice.winners.assign(area, 0);
  for (int output = 0; output < outputs_; ++output) {
    const float* values = &slice.probabilities[output * area];
    const auto winner = static_cast<Label>(has_regions_ ? output + 1 : output);
    Label* winners = slice.winners.data();
    float* best = to_beat.data();
    for (std::size_t i = 0; i < area; ++i) winners[i] = values[i] > best[i] ? winner : winners[i];
    if (!has_regions_)
      std::transform(best, best + area, values, best,
                     [](float a, float b) { return std::max(a, b); });
  }
}

std::int64_t MaskBuilder::offset_in_slice(const Extent& at) const {
  return offset_of({0, at[1] - band_.first, at[2]}, geometry_.extent);
}

float MaskBuilder::probability_in(const Cell& cell, int output) const {
  const std::int64_t first = voxels({output, band_.rows, geometry_.extent[2]});
  return interpolate(cell, [&](const Extent& at) {
    return slices_[at[0] % 2].probabilities[first + offset_in_slice(at)];
  });
}

Label MaskBuilder::winner_in(const Cell& cell) const {
  const auto winner_at = [&](unsigned corner) {
    const Extent at = corner_of(cell, corner);
    return slices_[at[0] % 2].winners[offset_in_slice(at)];
  };
  // What wins at every corner wins between them, and that is nearly everywhere.
  Label winner = winner_at(0);
  unsigned agreeing = 1;
  while (agreeing < 8 && winner_at(agreeing) == winner) ++agreeing;
  if (agreeing == 8) return winner;
  winner = 0;
  float to_beat = has_regions_ ? 0.5F : -1.0F;
  for (int output = 0; output < outputs_; ++output) {
    const float probability = probability_in(cell, output);
    if (probability <= to_beat) continue;
    winner = static_cast<Label>(has_regions_ ? output + 1 : output);
    if (!has_regions_) to_beat = probability;
  }
  return winner;
}

void MaskBuilder::write_row(int z, int y) {
  const auto& [start, extent] = geometry_.box;
  const std::int64_t row =
      offset_of({start[0] + z, start[1] + y, start[2]}, geometry_.original_extent);
  for (int x = 0; x < extent[2]; ++x) {
    const Cell cell = map_.cell_at({z, y, x});
    result_.mask.values[row + x] = values_[winner_in(cell)];
    for (int output = 0; output < std::ssize(result_.probabilities); ++output)
      result_.probabilities[output].values[row + x] = probability_in(cell, output);
  }
}

void MaskBuilder::add_slice(std::span<const float> probabilities) {
  check_finite(probabilities);
  Slice& slice = slices_[added_++ % 2];
  slice.probabilities.assign(probabilities.begin(), probabilities.end());
  find_winners(slice);
  const Extent& extent = geometry_.box.extent;
  for (; written_ < extent[0] && map_.cell_at({written_, 0, 0})[0].high < added_; ++written_) {
    for (int y = 0; y < extent[1]; ++y) {
      const Neighbours rows = map_.cell_at({0, y, 0})[1];
      if (rows.low >= band_.first && rows.high < band_.first + band_.rows) write_row(written_, y);
    }
  }
}

}  // namespace voxtrain
