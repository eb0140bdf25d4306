#include "voxtrain/scores/measure.hpp"

#include "distances.hpp"
#include "region_shapes.hpp"
#include "voxtrain/base/statistics.hpp"

namespace voxtrain {
namespace {

void measure_surfaces(Overlap& overlap, Flags predicted, Flags reference, const Spacing& spacing,
                      double tolerance, bool is_2d) {
  overlap.surface_dice = 0;
  if (overlap.predicted == 0 || overlap.reference == 0) return;
  predicted = surface_of(predicted, is_2d);
  reference = surface_of(reference, is_2d);
  std::array both{distances_between(predicted, reference, spacing),
                  distances_between(reference, predicted, spacing)};
  overlap.hd95 = 0;
  for (std::vector<float>& distances : both) {
    std::ranges::sort(distances);
    overlap.hd95 = std::max(overlap.hd95, quantile(distances, 0.95));
    // A header's spacing of 1 mm is often a rounding more than that.
    const auto within =
        std::ranges::upper_bound(distances, tolerance * (1 + 1e-6)) - distances.begin();
    overlap.surface_dice +=
        static_cast<double>(within) / static_cast<double>(both[0].size() + both[1].size());
  }
}

}  // namespace

std::int64_t id_of(const std::vector<RegionPlan>& regions, std::size_t which) {
  return regions[which].values.size() == 1 ? regions[which].values.front()
                                           : -1 - static_cast<std::int64_t>(which);
}

std::vector<Overlap> measure(std::int64_t case_index, const ValueMask& predicted,
                             const ValueMask& reference, const Spacing& spacing,
                             const Measuring& how) {
  std::vector<Overlap> overlaps;
  for_each_region(predicted, reference, how, [&](RegionShapes shapes) {
    auto& [label, box, ours, theirs] = shapes;
    Overlap overlap{.case_index = case_index,
                    .label = label,
                    .voxel_millilitres = spacing[0] * spacing[1] * spacing[2] / 1000};
    for (std::size_t i = 0; i < ours.values.size(); ++i) {
      overlap.both += ours.values[i] & theirs.values[i];
      overlap.predicted += ours.values[i];
      overlap.reference += theirs.values[i];
    }
    if (overlap.predicted + overlap.reference == 0) return;
    if (how.tolerance)
      measure_surfaces(overlap, std::move(ours), std::move(theirs), spacing, *how.tolerance,
                       reference.extent[0] == 1);
    overlaps.push_back(overlap);
  });
  return overlaps;
}

}  // namespace voxtrain
