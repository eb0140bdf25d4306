#include "voxtrain/infer/mask_builder.hpp"

#include <cmath>
#include "voxtrain/base/statistics.hpp"

namespace voxtrain {

void check_finite(std::span<const float> probabilities) {
  require(std::ranges::count_if(probabilities,
                                [](float value) { return !(std::abs(value) < HUGE_VALF); }) == 0,
          "the network's output is not finite; check the scan's intensities, and that training did "
          "not diverge");
}

MaskBuilder::MaskBuilder(const CaseGeometry& geometry, const Labelling& labelling,
                         bool keeps_probabilities, bool keeps_uncertainty)
    : geometry_(geometry),
      has_regions_(!labelling.regions.empty()),
      values_{0},
      outputs_(static_cast<int>(has_regions_ ? labelling.regions.size() : labelling.labels.size())),
      map_(geometry.box.extent, geometry.extent),
      beliefs_(outputs_),
      result_{ValueMask(geometry.original_extent)} {
  for (const RegionPlan& region : labelling.scored()) values_.push_back(region.painted);
  if (keeps_uncertainty) result_.uncertainty = Volume<float>(geometry.original_extent);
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

void MaskBuilder::find_doubts(Slice& slice) const {
  const std::size_t area = slice.winners.size();
  slice.doubts.assign(area, 0);
  for (std::size_t i = 0; i < area; ++i) {
    if (!has_regions_)
      slice.doubts[i] = std::max(1 - slice.probabilities[slice.winners[i] * area + i], 0.0F);
    for (int region = 0; has_regions_ && region < outputs_; ++region)
      slice.doubts[i] =
          std::max(slice.doubts[i], 0.5F - std::abs(slice.probabilities[region * area + i] - 0.5F));
  }
}

void MaskBuilder::add_beliefs(const Slice& slice) {
  const std::size_t area = slice.winners.size();
  const std::size_t first =
      band_.first > 0 ? geometry_.extent[2] : 0;  // the band before had that row
  for (int output = has_regions_ ? 0 : 1; output < outputs_; ++output) {
    Belief belief = beliefs_[output];
    for (std::size_t i = first; i < area; ++i) {
      const float probability = slice.probabilities[output * area + i];
      // Thousands of voxels that are all but certain would add up to a structure.
      if (probability < 0.01F && slice.winners[i] != output) continue;
      const bool is_predicted = has_regions_ ? probability > 0.5F : slice.winners[i] == output;
      belief.predicted += is_predicted ? 1 : 0;
      belief.right += is_predicted ? probability : 0;
      belief.expected += probability;
      belief.peak = std::max(belief.peak, probability);
    }
    beliefs_[output] = belief;
  }
}

Segmented MaskBuilder::finish() && {
  Mean dice;
  for (const auto& [predicted, right, expected, peak] :
       std::span(beliefs_).subspan(has_regions_ ? 0 : 1))
    dice.add(predicted > 0 ? 2 * right / (predicted + expected) : 1 - peak);
  result_.confidence = dice.value();
  return std::move(result_);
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
    if (!result_.uncertainty.values.empty())
      result_.uncertainty.values[row + x] = interpolate(
          cell, [&](const Extent& at) { return slices_[at[0] % 2].doubts[offset_in_slice(at)]; });
    for (int output = 0; output < std::ssize(result_.probabilities); ++output)
      result_.probabilities[output].values[row + x] = probability_in(cell, output);
  }
}

void MaskBuilder::add_slice(std::span<const float> probabilities) {
  check_finite(probabilities);
  Slice& slice = slices_[added_++ % 2];
  slice.probabilities.assign(probabilities.begin(), probabilities.end());
  find_winners(slice);
  add_beliefs(slice);
  if (!result_.uncertainty.values.empty()) find_doubts(slice);
  const Extent& extent = geometry_.box.extent;
  for (; written_ < extent[0] && map_.cell_at({written_, 0, 0})[0].high < added_; ++written_) {
    for (int y = 0; y < extent[1]; ++y) {
      const Neighbours rows = map_.cell_at({0, y, 0})[1];
      if (rows.low >= band_.first && rows.high < band_.first + band_.rows) write_row(written_, y);
    }
  }
}

}  // namespace voxtrain
