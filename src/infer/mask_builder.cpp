#include "voxtrain/infer/mask_builder.hpp"

#include <cmath>
#include "voxtrain/base/statistics.hpp"

namespace voxtrain {

namespace {

constexpr int mixed = -1;

}  // namespace

void check_finite(std::span<const float> probabilities) {
  const auto count_bad = [&](std::int64_t first, std::int64_t last) {
    int bad = 0;
    for (const float value : probabilities.subspan(first, last - first))
      bad += std::abs(value) < HUGE_VALF ? 0 : 1;
    return bad;
  };
  require(sum_voxels(std::ssize(probabilities), count_bad) == 0,
          "the network's output is not finite; check the scan's intensities, and that training did "
          "not diverge");
}

MaskBuilder::MaskBuilder(const CaseGeometry& geometry, const Labelling& labelling,
                         bool keeps_probabilities, bool keeps_uncertainty,
                         std::vector<float> thresholds)
    : geometry_(geometry),
      has_regions_(!labelling.regions.empty()),
      values_{0},
      outputs_(static_cast<int>(has_regions_ ? labelling.regions.size() : labelling.labels.size())),
      thresholds_(std::move(thresholds)),
      map_(geometry.box.extent, geometry.extent),
      beliefs_(outputs_),
      result_{ValueMask(geometry.original_extent)} {
  thresholds_.resize(outputs_, std::nanf(""));
  if (has_regions_)
    std::ranges::replace_if(thresholds_, [](float own) { return std::isnan(own); }, 0.5F);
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

float MaskBuilder::claim_of(int output, float probability) const {
  const float threshold = thresholds_[output];
  if (std::isnan(threshold)) return probability;
  return probability > threshold ? 2 + (probability - threshold) : -2;
}

void MaskBuilder::find_winners(Slice& slice) const {
  const std::size_t area = slice.probabilities.size() / outputs_;
  const int width = geometry_.extent[2];
  slice.winners.assign(area, 0);
  slice.is_background.resize(band_.rows);
  share_voxels(band_.rows, std::int64_t{width} * outputs_,
               [&](std::int64_t row, std::int64_t last) {
                 std::vector<float> claims;
                 for (std::vector<float> to_beat; row < last; ++row) {
                   to_beat.assign(width, -1.0F);
                   const std::span winners(&slice.winners[row * width], width);
                   float* best = to_beat.data();
                   for (int output = 0; output < outputs_; ++output) {
                     const float* values = &slice.probabilities[output * area + row * width];
                     if (has_regions_) {
                       std::ranges::fill(to_beat, thresholds_[output]);
                     } else if (!std::isnan(thresholds_[output])) {
                       claims.resize(width);
                       std::transform(values, values + width, claims.begin(),
                                      [&](float value) { return claim_of(output, value); });
                       values = claims.data();
                     }
                     const auto winner = static_cast<Label>(has_regions_ ? output + 1 : output);
                     for (std::size_t x = 0; x < winners.size(); ++x)
                       winners[x] = values[x] > best[x] ? winner : winners[x];
                     if (!has_regions_)
                       std::transform(best, best + width, values, best,
                                      [](float a, float b) { return std::max(a, b); });
                   }
                   slice.is_background[row] = std::ranges::max(winners) == 0 ? 1 : 0;
                 }
               });
}

void MaskBuilder::find_doubts(Slice& slice) const {
  const std::size_t area = slice.winners.size();
  slice.doubts.assign(area, 0);
  for (std::size_t i = 0; i < area; ++i) {
    if (!has_regions_)
      slice.doubts[i] = std::max(1 - slice.probabilities[slice.winners[i] * area + i], 0.0F);
    for (int region = 0; has_regions_ && region < outputs_; ++region) {
      const float probability = slice.probabilities[region * area + i];
      slice.doubts[i] = std::max(slice.doubts[i],
                                 probability > thresholds_[region] ? 1 - probability : probability);
    }
  }
}

void MaskBuilder::add_beliefs(const Slice& slice) {
  const std::size_t area = slice.winners.size();
  const std::size_t first =
      band_.first > 0 ? geometry_.extent[2] : 0;  // the band before had that row
  const auto add = [&](std::int64_t output) {
    Belief belief = beliefs_[output];
    for (std::size_t i = first; i < area; ++i) {
      const float probability = slice.probabilities[output * area + i];
      // Thousands of voxels that are all but certain would add up to a structure.
      if (probability < 0.01F && slice.winners[i] != output) continue;
      const bool is_predicted =
          has_regions_ ? probability > thresholds_[output] : slice.winners[i] == output;
      belief.predicted += is_predicted ? 1 : 0;
      belief.right += is_predicted ? probability : 0;
      belief.expected += probability;
      belief.peak = std::max(belief.peak, probability);
    }
    beliefs_[output] = belief;
  };
  share_voxels(outputs_, std::ssize(slice.winners), [&](std::int64_t output, std::int64_t last) {
    for (; output < last; ++output) {
      if (has_regions_ || output > 0) add(output);
    }
  });
}

double Segmented::confidence() const {
  Mean dice;
  for (const auto& [predicted, right, expected, peak] : beliefs)
    dice.add(predicted > 0 ? std::clamp(2 * right / (predicted + expected), 0.0, 1.0) : 1 - peak);
  return dice.value();
}

Segmented MaskBuilder::finish() && {
  const double growth = static_cast<double>(voxels(geometry_.box.extent)) /
                        static_cast<double>(voxels(geometry_.extent));
  for (const auto& [predicted, right, expected, peak] :
       std::span(beliefs_).subspan(has_regions_ ? 0 : 1))
    result_.beliefs.push_back({growth * predicted, growth * right, growth * expected, peak});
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
  Label winner = 0;
  float to_beat = -1;
  for (int output = 0; output < outputs_; ++output) {
    const float claim = claim_of(output, probability_in(cell, output));
    if (claim <= to_beat) continue;
    winner = static_cast<Label>(has_regions_ ? output + 1 : output);
    if (!has_regions_) to_beat = claim;
  }
  return winner;
}

bool MaskBuilder::find_agreement(const Cell& rows, std::vector<int>& agreed) const {
  std::array<const Label*, 4> corners{};
  bool is_background = true;
  for (unsigned i = 0; i < corners.size(); ++i) {
    const Extent at = corner_of(rows, 2 * i);
    const Slice& slice = slices_[at[0] % 2];
    corners[i] = &slice.winners[offset_in_slice({0, at[1], 0})];
    is_background = is_background && slice.is_background[at[1] - band_.first] != 0;
  }
  if (is_background) return true;
  agreed.resize(geometry_.extent[2]);
  const auto [a, b, c, d] = corners;
  for (std::size_t x = 0; x < agreed.size(); ++x)
    agreed[x] = ((a[x] ^ b[x]) | (a[x] ^ c[x]) | (a[x] ^ d[x])) == 0 ? a[x] : mixed;
  return false;
}

std::int64_t MaskBuilder::offset_of_row(int z, int y) const {
  const Extent& start = geometry_.box.start;
  return offset_of({start[0] + z, start[1] + y, start[2]}, geometry_.original_extent);
}

// What wins at every corner wins between them, so labels are chosen only near borders.
void MaskBuilder::write_labels(int z, int y, std::vector<int>& agreed) {
  Cell cell = map_.cell_at({z, y, 0});
  if (find_agreement(cell, agreed)) return;
  std::uint16_t* row = &result_.mask.values[offset_of_row(z, y)];
  for (int x = 0, width = geometry_.box.extent[2]; x < width; ++x) {
    const Neighbours& columns = map_.along(2)[x];
    int winner = agreed[columns.low];
    if (winner == mixed || winner != agreed[columns.high]) {
      cell[2] = columns;
      winner = winner_in(cell);
    }
    row[x] = values_[winner];
  }
}

void MaskBuilder::write_maps(int z, int y) {
  if (result_.uncertainty.values.empty() && result_.probabilities.empty()) return;
  const std::int64_t row = offset_of_row(z, y);
  for (int x = 0; x < geometry_.box.extent[2]; ++x) {
    const Cell cell = map_.cell_at({z, y, x});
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
  const int first = written_;
  while (written_ < extent[0] && map_.along(0)[written_].high < added_) ++written_;
  const std::int64_t count = voxels({written_ - first, extent[1], 1});
  share_voxels(count, extent[2], [&](std::int64_t row, std::int64_t last) {
    for (std::vector<int> agreed; row < last; ++row) {
      const auto z = static_cast<int>(first + row / extent[1]);
      const auto y = static_cast<int>(row % extent[1]);
      const Neighbours& rows = map_.along(1)[y];
      if (rows.low < band_.first || rows.high >= band_.first + band_.rows) continue;
      write_labels(z, y, agreed);
      write_maps(z, y);
    }
  });
}

}  // namespace voxtrain
