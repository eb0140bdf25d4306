#include "voxtrain/scores/measure.hpp"

#include <climits>

#include "distances.hpp"
#include "voxtrain/base/statistics.hpp"

namespace voxtrain {
namespace {

struct Bounds {
  void add(const Extent& first, const Extent& last) {
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = std::min(low[axis], first[axis]);
      high[axis] = std::max(high[axis], last[axis]);
    }
  }
  [[nodiscard]] bool is_empty() const { return high[0] < 0; }
  [[nodiscard]] Box box() const {
    return {low, {high[0] - low[0] + 1, high[1] - low[1] + 1, high[2] - low[2] + 1}};
  }

  Extent low{INT_MAX, INT_MAX, INT_MAX};
  Extent high{-1, -1, -1};
};

void add_bounds(const ValueMask& mask, std::vector<Bounds>& by_value) {
  const Extent& extent = mask.extent;
  for_each_position({extent[0], extent[1], 1}, [&](const Extent& start) {
    const std::uint16_t* row = &mask.values[offset_of(start, extent)];
    for (int x = 0, end = 0; x < extent[2]; x = end) {
      while (end < extent[2] && row[end] == row[x]) ++end;
      if (row[x] >= by_value.size()) by_value.resize(row[x] + 1);
      by_value[row[x]].add({start[0], start[1], x}, {start[0], start[1], end - 1});
    }
  });
}

/// Where `mask` has one of the region's values, within `box`, unless the reference says to ignore
/// it.
Flags shape_of(const RegionPlan& region, const ValueMask& mask, const ValueMask& reference,
               int ignored, const Box& box) {
  Flags shape(box.extent);
  for_each_position({box.extent[0], box.extent[1], 1}, [&](const Extent& row) {
    const std::int64_t first =
        offset_of({box.start[0] + row[0], box.start[1] + row[1], box.start[2]}, mask.extent);
    const std::uint16_t* values = &mask.values[first];
    const std::uint16_t* truth = &reference.values[first];
    std::uint8_t* flags = &shape.at(row);
    for (const int value : region.values) {
      for (int x = 0, width = box.extent[2]; x < width; ++x)
        flags[x] |= static_cast<int>(values[x] == value) & static_cast<int>(truth[x] != ignored);
    }
  });
  return shape;
}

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
  std::vector<Bounds> by_value;
  add_bounds(predicted, by_value);
  add_bounds(reference, by_value);
  std::vector<RegionPlan> regions = how.regions;
  for (int value = 1; how.regions.empty() && value < std::ssize(by_value); ++value)
    regions.push_back({.values = {value}});

  std::vector<Overlap> overlaps;
  for (std::size_t which = 0; which < regions.size(); ++which) {
    Bounds bounds;
    for (const int value : regions[which].values) {
      if (value < std::ssize(by_value)) bounds.add(by_value[value].low, by_value[value].high);
    }
    if (bounds.is_empty()) continue;
    how.between_regions();
    Flags ours =
        shape_of(regions[which], predicted, reference, how.ignored.value_or(-1), bounds.box());
    Flags theirs = shape_of(regions[which], reference, reference, -1, bounds.box());
    Overlap overlap{.case_index = case_index,
                    .label = id_of(regions, which),
                    .voxel_millilitres = spacing[0] * spacing[1] * spacing[2] / 1000};
    for (std::size_t i = 0; i < ours.values.size(); ++i) {
      overlap.both += ours.values[i] & theirs.values[i];
      overlap.predicted += ours.values[i];
      overlap.reference += theirs.values[i];
    }
    if (overlap.predicted + overlap.reference == 0) continue;
    if (how.tolerance)
      measure_surfaces(overlap, std::move(ours), std::move(theirs), spacing, *how.tolerance,
                       reference.extent[0] == 1);
    overlaps.push_back(overlap);
  }
  return overlaps;
}

}  // namespace voxtrain
