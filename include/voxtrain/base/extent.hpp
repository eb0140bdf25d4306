// Three-dimensional sizes and positions. Every triple in the program is slowest axis first: z, y,
// x.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "voxtrain/base/portable.hpp"
#include "voxtrain/base/text.hpp"

namespace voxtrain {

using Extent = std::array<int, 3>;
using Spacing = std::array<double, 3>;  ///< millimetres
using AxisSet = std::array<bool, 3>;

struct Box {
  Extent start{};
  Extent extent{};

  [[nodiscard]] Extent start_in(const Box& other) const {
    return {start[0] - other.start[0], start[1] - other.start[1], start[2] - other.start[2]};
  }
};

/// Of two boxes that overlap.
inline Box intersection(const Box& a, const Box& b) {
  Box shared;
  for (int axis = 0; axis < 3; ++axis) {
    shared.start[axis] = std::max(a.start[axis], b.start[axis]);
    shared.extent[axis] = std::min(a.start[axis] + a.extent[axis], b.start[axis] + b.extent[axis]) -
                          shared.start[axis];
  }
  return shared;
}

VOXTRAIN_PORTABLE std::int64_t voxels(const Extent& extent) {
  return std::int64_t{extent[0]} * extent[1] * extent[2];
}

/// Whether it is 2-D: a picture, or one slice.
inline bool is_flat(const Extent& extent) { return std::ranges::count(extent, 1) == 1; }

VOXTRAIN_PORTABLE std::int64_t offset_of(const Extent& at, const Extent& extent) {
  return (std::int64_t{at[0]} * extent[1] + at[1]) * extent[2] + at[2];
}

VOXTRAIN_PORTABLE Extent position_of(std::int64_t offset, const Extent& extent) {
  const std::int64_t row = offset / extent[2];
  return {static_cast<int>(row / extent[1]), static_cast<int>(row % extent[1]),
          static_cast<int>(offset % extent[2])};
}

VOXTRAIN_PORTABLE Extent centre_of(const Extent& extent) {
  return {extent[0] / 2, extent[1] / 2, extent[2] / 2};
}

VOXTRAIN_PORTABLE bool contains(const Extent& extent, const Extent& at) {
  return at[0] >= 0 && at[0] < extent[0] && at[1] >= 0 && at[1] < extent[1] && at[2] >= 0 &&
         at[2] < extent[2];
}

template <class Integer>
VOXTRAIN_PORTABLE constexpr Integer divide_up(Integer value, std::type_identity_t<Integer> step) {
  return (value + step - 1) / step;
}

template <class Integer>
VOXTRAIN_PORTABLE constexpr Integer round_up(Integer value, std::type_identity_t<Integer> step) {
  return divide_up(value, step) * step;
}

/// Calls `visit(position)` in memory order.
template <class Visit>
void for_each_position(const Extent& extent, Visit&& visit) {
  for (int z = 0; z < extent[0]; ++z) {
    for (int y = 0; y < extent[1]; ++y) {
      for (int x = 0; x < extent[2]; ++x) visit(Extent{z, y, x});
    }
  }
}

/// Copies `from_box` of the array `from` to `to_start` in the array `to`.
template <class Voxel>
void copy_box(const Voxel* from, const Extent& from_extent, const Box& from_box, Voxel* to,
              const Extent& to_extent, const Extent& to_start = {}) {
  const auto& [start, extent] = from_box;
  for (int z = 0; z < extent[0]; ++z) {
    for (int y = 0; y < extent[1]; ++y) {
      std::copy_n(from + offset_of({start[0] + z, start[1] + y, start[2]}, from_extent), extent[2],
                  to + offset_of({to_start[0] + z, to_start[1] + y, to_start[2]}, to_extent));
    }
  }
}

/// The same for each channel of a [channel][z][y][x] array.
template <class Range, class Voxel>
void copy_channels(const Range& from, const Extent& extent, const Box& box, Voxel* to,
                   const Extent& to_extent, const Extent& to_start = {}) {
  for (std::size_t first = 0; first < from.size(); first += voxels(extent), to += voxels(to_extent))
    copy_box(&from[first], extent, box, to, to_extent, to_start);
}

template <class Range, class Voxel>
void copy_channels(const Range& from, const Extent& extent, const Box& box, Voxel* to) {
  copy_channels(from, extent, box, to, box.extent);
}

inline std::string show(const Extent& extent) { return join(extent, "x"); }

inline std::string show(const Spacing& spacing) {
  return concat(fixed(spacing[0], 3), 'x', fixed(spacing[1], 3), 'x', fixed(spacing[2], 3), " mm");
}

}  // namespace voxtrain
