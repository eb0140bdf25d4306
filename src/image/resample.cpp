#include "voxtrain/image/resample.hpp"

#include <algorithm>

namespace voxtrain {
namespace {

struct Taps {
  std::array<int, 4> index;
  std::array<float, 4> weight;
};

Taps taps_for(int index, int count, int source_count, bool cubic) {
  const auto [low, high, t] = neighbours_on_grid(index, count, source_count);
  Taps taps{.index = {std::max(low - 1, 0), low, high, std::min(high + 1, source_count - 1)},
            .weight = {0, 1 - t, t, 0}};
  if (cubic) {  // Catmull-Rom
    taps.weight = {((2 - t) * t - 1) * t / 2, ((3 * t - 5) * t * t + 2) / 2,
                   ((4 - 3 * t) * t + 1) * t / 2, (t - 1) * t * t / 2};
  }
  return taps;
}

Volume<float> resample_axis(const Volume<float>& source, int axis, int count, bool cubic) {
  Extent extent = source.extent;
  extent[axis] = count;
  std::vector<Taps> all_taps(count);
  for (int index = 0; index < count; ++index)
    all_taps[index] = taps_for(index, count, source.extent[axis], cubic);

  // Seen along `axis`, the volume is lines of blocks; a block is everything on the faster axes.
  std::int64_t block = 1;
  for (int faster = axis + 1; faster < 3; ++faster) block *= extent[faster];
  auto result = Volume<float>::unfilled(extent);
  const auto blend = [&](const Taps& taps, const float* from) {
    const auto& [index, weight] = taps;
    return weight[0] * from[index[0] * block] + weight[1] * from[index[1] * block] +
           weight[2] * from[index[2] * block] + weight[3] * from[index[3] * block];
  };
  const auto line_at = [&](std::int64_t line) {
    return &source.values[line * source.extent[axis] * block];
  };
  // A task is a line along x, and otherwise a block.
  const std::int64_t length = block == 1 ? count : block;
  share_voxels(voxels(extent) / length, length, [&](std::int64_t task, std::int64_t last) {
    for (; task < last; ++task) {
      float* to = &result.values[task * length];
      const float* from = line_at(block == 1 ? task : task / count);
      if (block == 1) {
        for (const Taps& taps : all_taps) *to++ = blend(taps, from);
        continue;
      }
      const Taps taps = all_taps[task % count];
      for (std::int64_t i = 0; i < length; ++i) to[i] = blend(taps, from + i);
    }
  });
  return result;
}

template <class Voxel, class InCell>
Volume<Voxel> regrid(const Grid& from, const Grid& to, Voxel beyond, const InCell& in_cell) {
  Volume<Voxel> result(to.extent);
  for_each_position(to.extent, [&](const Extent& at) {
    const auto position = from.position_of(to.point_at(at));
    Cell cell{};
    bool inside = true;
    for (int axis = 0; axis < 3; ++axis) {
      const int last = from.extent[axis] - 1;
      inside = inside && position[axis] >= -0.5 && position[axis] <= last + 0.5;
      cell[axis] = neighbours_of(static_cast<float>(std::clamp<double>(position[axis], 0, last)));
      cell[axis].high = std::min(cell[axis].high, last);
    }
    result.at(at) = inside ? in_cell(cell) : beyond;
  });
  return result;
}

}  // namespace

GridMap::GridMap(const Extent& extent, const Extent& other) {
  for (int axis = 0; axis < 3; ++axis) {
    for (int index = 0; index < extent[axis]; ++index)
      along_[axis].push_back(neighbours_on_grid(index, extent[axis], other[axis]));
  }
}

AxisSet coarse_axes(const Spacing& spacing) {
  const double limit = 3 * std::ranges::min(spacing);
  return {spacing[0] > limit, spacing[1] > limit, spacing[2] > limit};
}

Volume<float> resample_image(Volume<float> image, const Extent& extent, const AxisSet& coarse) {
  // Shrinking first keeps the intermediate volumes small.
  std::array axes{0, 1, 2};
  std::ranges::stable_sort(axes, {},
                           [&](int axis) { return 1.0 * extent[axis] / image.extent[axis]; });
  for (const int axis : axes) {
    if (extent[axis] != image.extent[axis])
      image = resample_axis(image, axis, extent[axis], !coarse[axis]);
  }
  return image;
}

Volume<Label> resample_labels(Volume<Label> labels, const Extent& extent) {
  if (extent == labels.extent) return labels;
  const GridMap map(extent, labels.extent);
  Volume<Label> result(extent);
  for_each_position(extent, [&](const Extent& at) {
    result.at(at) = vote(map.cell_at(at), [&](const Extent& source) { return labels.at(source); });
  });
  return result;
}

Volume<float> regrid_image(const Volume<float>& image, const Grid& from, const Grid& to) {
  return regrid(from, to, std::ranges::min(image.values), [&](const Cell& cell) {
    return interpolate(cell, [&](const Extent& at) { return image.at(at); });
  });
}

Volume<Label> regrid_labels(const Volume<Label>& labels, const Grid& from, const Grid& to) {
  return regrid(from, to, Label{0}, [&](const Cell& cell) {
    return vote(cell, [&](const Extent& at) { return labels.at(at); });
  });
}

Volume<std::uint16_t> regrid_values(const Volume<std::uint16_t>& values, const Grid& from,
                                    const Grid& to) {
  const Point start = from.position_of(to.origin);
  std::array<Point, 3> steps{};
  for (int axis = 0; axis < 3; ++axis) steps[axis] = from.position_of(from.origin + to.steps[axis]);
  Volume<std::uint16_t> result(to.extent);
  for_each_position(to.extent, [&](const Extent& at) {
    const Point place = start + at[0] * steps[0] + at[1] * steps[1] + at[2] * steps[2];
    Extent nearest{};
    std::ranges::transform(place, nearest.begin(),
                           [](double along) { return static_cast<int>(std::floor(along + 0.5)); });
    if (contains(from.extent, nearest)) result.at(at) = values.at(nearest);
  });
  return result;
}

}  // namespace voxtrain
