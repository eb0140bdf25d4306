// From the outlines in one plane to voxels.
#pragma once

#include <functional>

#include "contour_files.hpp"

namespace voxtrain::dicom {

/// How the outlines of a plane combine. A point on any of them is inside (PS3.3, C.8.8.6.3).
enum class Combining : std::uint8_t {
  nested,     ///< one within another is a hole, a repeat adds nothing, and others are united
  traced,     ///< likewise, but the same path backwards is the hole of a ring one pixel wide
  exclusive,  ///< a point is inside if it is in an odd number
};

/// Marks the voxels in `slab` whose centres, seen along its normal, are inside.
void fill_plane(std::span<const std::span<const Point>> outlines, Combining combining,
                const Slab& slab, const Grid& grid, const std::function<void(std::int64_t)>& mark);

}  // namespace voxtrain::dicom
