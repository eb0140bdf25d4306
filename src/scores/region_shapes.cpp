#include "region_shapes.hpp"

#include <algorithm>
#include <climits>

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

}  // namespace

void for_each_region(const ValueMask& predicted, const ValueMask& reference, const Measuring& how,
                     const std::function<void(RegionShapes)>& visit) {
  std::vector<Bounds> by_value;
  add_bounds(predicted, by_value);
  add_bounds(reference, by_value);
  std::vector<RegionPlan> regions = how.regions;
  for (int value = 1; how.regions.empty() && value < std::ssize(by_value); ++value)
    regions.push_back({.values = {value}});
  for (std::size_t which = 0; which < regions.size(); ++which) {
    Bounds bounds;
    for (const int value : regions[which].values) {
      if (value < std::ssize(by_value)) bounds.add(by_value[value].low, by_value[value].high);
    }
    if (bounds.is_empty()) continue;
    how.between_regions();
    const Box box = bounds.box();
    visit({id_of(regions, which), box,
           shape_of(regions[which], predicted, reference, how.ignored.value_or(-1), box),
           shape_of(regions[which], reference, reference, -1, box)});
  }
}

}  // namespace voxtrain
