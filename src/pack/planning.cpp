#include <algorithm>
#include <cmath>
#include <numeric>

#include "pack_task.hpp"
#include "survey.hpp"
#include "voxtrain/base/statistics.hpp"

namespace voxtrain {
namespace {

template <class Measure>
double quantile_of(const Survey& survey, double fraction, const Measure& measure) {
  std::vector<double> values(survey.cases.size());
  std::ranges::transform(survey.cases, values.begin(), measure);
  std::ranges::sort(values);
  return quantile(values, fraction);
}

ChannelPlan plan_channel(const std::string& name, const std::vector<float>& intensities, float peak,
                         bool mostly_zero) {
  const auto named = normalisation_named(name);
  if (const double divisor = divisor_for(peak); divisor != 1)
    return {name,   Normalisation::clipped, -largest_half * divisor, largest_half * divisor, 0,
            divisor};
  if (named && named != Normalisation::clipped) return {name, *named};
  const bool has_range = (named || is_suv(name)) && !intensities.empty() &&
                         quantile(intensities, 0.005) < quantile(intensities, 0.995);
  if (!has_range) return {name, mostly_zero ? Normalisation::nonzero : Normalisation::per_case};
  const auto count = static_cast<double>(intensities.size());
  const double mean = std::accumulate(intensities.begin(), intensities.end(), 0.0) / count;
  double squares = 0;
  for (const float value : intensities) squares += (value - mean) * (value - mean);
  // What sets a lesion apart is how far it rises above tissue that is paler than any lesion.
  const double low = is_suv(name) ? 0 : quantile(intensities, 0.005);
  const double high = quantile(intensities, is_suv(name) ? 1 : 0.995);
  return {name, Normalisation::clipped, low, high, mean, std::sqrt(squares / count)};
}

}  // namespace

double divisor_for(float peak) {
  // Below this, 16 bits have fewer than their eleven of precision for most of the range.
  constexpr double least_peak = 0x1p-10;
  if (peak == 0 || (peak >= least_peak && peak <= largest_half)) return 1;
  return std::exp2(std::ceil(std::log2(peak)) - 4);
}

// The median; but an axis with both much thicker and much fewer slices takes its tenth percentile,
// so that the better scans do not lose what little they have along it.
Spacing usual_spacing(const Survey& survey) {
  Spacing spacing{};
  Spacing sides{};
  for (int axis = 0; axis < 3; ++axis) {
    spacing[axis] =
        quantile_of(survey, 0.5, [&](const CaseFacts& facts) { return facts.spacing[axis]; });
    sides[axis] =
        quantile_of(survey, 0.5, [&](const CaseFacts& facts) { return facts.box.extent[axis]; });
  }
  const auto thick = std::ranges::max_element(spacing) - spacing.begin();
  const double other_spacing = std::max(spacing[(thick + 1) % 3], spacing[(thick + 2) % 3]);
  const double other_side = std::min(sides[(thick + 1) % 3], sides[(thick + 2) % 3]);
  if (spacing[thick] > 3 * other_spacing && 3 * sides[thick] < other_side) {
    spacing[thick] = std::max(other_spacing, quantile_of(survey, 0.1, [&](const CaseFacts& facts) {
                                return facts.spacing[thick];
                              }));
  }
  return spacing;
}

Extent extent_at(const Survey& survey, double fraction, const Spacing& spacing) {
  Extent extent{};
  for (int axis = 0; axis < 3; ++axis) {
    const double side = quantile_of(survey, fraction, [&](const CaseFacts& facts) {
      if (axis == 0 && facts.extent[0] == 1) return 1.0;
      return facts.box.extent[axis] * facts.spacing[axis] / spacing[axis];
    });
    extent[axis] = static_cast<int>(std::clamp(std::round(side), 1.0, 0x1p20));
  }
  return extent;
}

DataPlan plan_dataset(const Dataset& dataset, const Survey& survey,
                      const std::optional<Spacing>& spacing) {
  const auto& task = part_of<PackTask>(dataset.task);
  DataPlan plan{dataset.labelling, spacing ? *spacing : task.spacing(survey)};
  plan.mirror_axes = survey.mirror_axes;
  plan.resamples_channels = std::ranges::any_of(survey.cases, &CaseFacts::has_moved_channels);

  // As in skull-stripped MRI, where the zeros would swamp the statistics.
  const bool mostly_zero = quantile_of(survey, 0.5, [](const CaseFacts& facts) {
                             return static_cast<double>(voxels(facts.box.extent)) /
                                    static_cast<double>(voxels(facts.extent));
                           }) < 0.75;
  for (std::size_t i = 0; i < dataset.channels.size(); ++i)
    plan.channels.push_back(
        plan_channel(survey.channels[i], survey.intensities[i], survey.peaks[i], mostly_zero));

  plan.median_extent = extent_at(survey, 0.5, plan.spacing);
  const DataShape shape{
      plan.spacing, plan.median_extent, static_cast<int>(plan.channels.size()),
      static_cast<int>(plan.regions.empty() ? plan.labels.size() : plan.regions.size())};
  plan.network = task.network(survey, shape);
  plan.network.task = dataset.task;
  plan.scales = task.scales(dataset);
  plan.are_pictures = survey.cases.front().is_picture;
  for (const RegionPlan& region : plan.regions) {
    std::vector<int>& members = plan.network.regions.emplace_back();
    for (const int value : region.values) members.push_back(plan.index_of(value));
  }
  plan.batch_size =
      plan_batch_size(plan.network, static_cast<double>(survey.cases.size()) *
                                        static_cast<double>(voxels(plan.median_extent)));
  check_plan(plan.network);
  return plan;
}

}  // namespace voxtrain
