#include <algorithm>
#include <cmath>
#include <numeric>

#include "voxtrain/ingest/survey.hpp"

namespace voxtrain {
namespace {

template <class Value>
double quantile(const std::vector<Value>& sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto low = static_cast<std::size_t>(position);
  return std::lerp(double{sorted[low]}, double{sorted[std::min(low + 1, sorted.size() - 1)]},
                   position - static_cast<double>(low));
}

template <class Measure>
double quantile_of(const Survey& survey, double fraction, const Measure& measure) {
  std::vector<double> values(survey.cases.size());
  std::ranges::transform(survey.cases, values.begin(), measure);
  std::ranges::sort(values);
  return quantile(values, fraction);
}

/// The median; but an axis with both much thicker and much fewer slices takes its tenth
/// percentile, so that the better scans do not lose what little they have along it.
Spacing plan_spacing(const Survey& survey) {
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

ChannelPlan plan_channel(const std::string& name, const std::vector<float>& intensities,
                         bool mostly_zero) {
  const bool has_range =
      !intensities.empty() && quantile(intensities, 0.005) < quantile(intensities, 0.995);
  if (!has_range) return {name, mostly_zero ? Normalisation::nonzero : Normalisation::per_case};
  const auto count = static_cast<double>(intensities.size());
  const double mean = std::accumulate(intensities.begin(), intensities.end(), 0.0) / count;
  double squares = 0;
  for (const float value : intensities) squares += (value - mean) * (value - mean);
  return {
      name, Normalisation::clipped,    quantile(intensities, 0.005), quantile(intensities, 0.995),
      mean, std::sqrt(squares / count)};
}

}  // namespace

DataPlan plan_dataset(const Dataset& dataset, const Survey& survey,
                      const std::optional<Spacing>& spacing) {
  DataPlan plan{.spacing = spacing.value_or(plan_spacing(survey)),
                .labels = dataset.labels,
                .mirror_axes = survey.mirror_axes};

  // As in skull-stripped MRI, where the zeros would swamp the statistics.
  const bool mostly_zero = quantile_of(survey, 0.5, [](const CaseFacts& facts) {
                             return static_cast<double>(voxels(facts.box.extent)) /
                                    static_cast<double>(voxels(facts.extent));
                           }) < 0.75;
  for (std::size_t i = 0; i < dataset.channels.size(); ++i)
    plan.channels.push_back(plan_channel(dataset.channels[i], survey.intensities[i], mostly_zero));

  double total_voxels = static_cast<double>(survey.cases.size());
  for (int axis = 0; axis < 3; ++axis) {
    const double side = quantile_of(survey, 0.5, [&](const CaseFacts& facts) {
      return facts.box.extent[axis] * facts.spacing[axis] / plan.spacing[axis];
    });
    plan.median_extent[axis] = static_cast<int>(std::clamp(std::round(side), 1.0, 0x1p20));
    total_voxels *= plan.median_extent[axis];
  }
  plan.network =
      plan_network({plan.spacing, plan.median_extent, static_cast<int>(plan.channels.size()),
                    static_cast<int>(plan.labels.size())});
  plan.batch_size = plan_batch_size(plan.network, total_voxels);
  check_plan(plan.network);
  return plan;
}

}  // namespace voxtrain
