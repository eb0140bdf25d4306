// What is said of a file that lies on other voxels than its case's first image.
#pragma once

#include "voxtrain/base/error.hpp"
#include "voxtrain/cases/reading.hpp"

namespace voxtrain {

inline Grid standard_grid(const NiftiSpace& space) {
  return to_standard(space.grid()).apply(space.grid());
}

inline bool lie_alike(const NiftiSpace& a, const NiftiSpace& b) {
  return standard_grid(a).matches(standard_grid(b)) || a.shares_a_form_with(b);
}

inline bool lies_within(const Grid& grid, const Point& point) {
  return std::ranges::equal(grid.position_of(point), grid.extent, [](double along, int side) {
    return along >= -0.5 && along <= side - 0.5;
  });
}

/// Refuses, showing both grids, a file that may not be resampled or cannot be.
inline void check_resampling(const Path& file, const Grid& grid, const Path& other,
                             const Grid& other_grid, const Reading& reading,
                             const char* or_else = "") {
  if (reading.resamples && grid.overlaps(other_grid)) return;
  fail(file.string(), ": its grid is ", show(grid), ", but that of ", other.string(), " is ",
       show(other_grid), "; ",
       reading.resamples ? "they do not overlap, so correct its geometry"
                         : "resample one onto the other's grid, or give --resample",
       or_else);
}

}  // namespace voxtrain
