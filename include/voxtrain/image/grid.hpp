// Where voxels lie in the patient. Scans are held in one orientation, whatever their files':
// z runs to superior, y to anterior, and x to the patient's right.
#pragma once

#include <array>
#include <cmath>
#include <string>

#include "voxtrain/image/volume.hpp"

namespace voxtrain {

/// Millimetres to the right, anterior and superior.
using Point = std::array<double, 3>;

inline Point operator+(const Point& a, const Point& b) {
  return {a[0] + b[0], a[1] + b[1], a[2] + b[2]};
}
inline Point operator-(const Point& a, const Point& b) {
  return {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
}
inline Point operator*(double factor, const Point& a) {
  return {factor * a[0], factor * a[1], factor * a[2]};
}
inline double dot(const Point& a, const Point& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}
inline double length(const Point& a) { return std::hypot(a[0], a[1], a[2]); }
inline Point cross(const Point& a, const Point& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

struct Grid {
  Extent extent{};
  Point origin{};                ///< of the first voxel's centre
  std::array<Point, 3> steps{};  ///< from one voxel to the next along each axis

  [[nodiscard]] Spacing spacing() const;
  [[nodiscard]] Point point_at(const Extent& position) const;
  /// The opposite: z, y and x in voxels.
  [[nodiscard]] std::array<double, 3> position_of(const Point& point) const;
  /// Whether the box around this grid, in the other's voxels, meets the other.
  [[nodiscard]] bool overlaps(const Grid& other) const;
  /// Whether the steps are finite and span a volume.
  [[nodiscard]] bool is_sound() const;
  /// Whether the two are nowhere more than `slack` voxels apart. The default allows for rounding.
  [[nodiscard]] bool matches(const Grid& other, double slack = 0.05) const;
  /// Whether its voxels are the other's, but for where they start and end.
  [[nodiscard]] bool is_on_lattice_of(const Grid& other) const;
  /// The greatest cosine between two of its axes.
  [[nodiscard]] double shear() const;
};

std::string show(const Grid& grid);

/// An exchange and reversal of axes.
struct Reorientation {
  std::array<int, 3> source_axis{0, 1, 2};  ///< for each axis of the result
  AxisSet reversed{};

  bool operator==(const Reorientation&) const = default;
  [[nodiscard]] Reorientation inverse() const;
  [[nodiscard]] Grid apply(const Grid& source) const;

  template <class Voxel>
  [[nodiscard]] Volume<Voxel> apply(Volume<Voxel> source) const {
    if (source_axis == Reorientation{}.source_axis) {
      if (reversed != AxisSet{}) reverse(source);
      return source;
    }
    const std::array<std::int64_t, 3> source_steps{offset_of({1, 0, 0}, source.extent),
                                                   source.extent[2], 1};
    Extent extent{};
    std::array<std::int64_t, 3> steps{};
    std::int64_t first = 0;
    for (int axis = 0; axis < 3; ++axis) {
      extent[axis] = source.extent[source_axis[axis]];
      steps[axis] = source_steps[source_axis[axis]] * (reversed[axis] ? -1 : 1);
      if (reversed[axis]) first -= steps[axis] * (extent[axis] - 1);
    }
    auto result = Volume<Voxel>::unfilled(extent);
    share_voxels(voxels(extent) / extent[2], extent[2], [&](std::int64_t row, std::int64_t last) {
      for (; row < last; ++row) {
        const Voxel* from =
            &source.values[first + row / extent[1] * steps[0] + row % extent[1] * steps[1]];
        Voxel* to = &result.values[row * extent[2]];
        for (int x = 0, width = extent[2]; x < width; ++x) to[x] = from[x * steps[2]];
      }
    });
    return result;
  }

 private:
  /// In place: each row changes places with its mirror image.
  template <class Voxel>
  void reverse(Volume<Voxel>& volume) const {
    const Extent& extent = volume.extent;
    share_voxels(voxels(extent) / extent[2], extent[2], [&](std::int64_t row, std::int64_t last) {
      for (; row < last; ++row) {
        Extent at = position_of(row * extent[2], extent);
        for (const int axis : {0, 1}) {
          if (reversed[axis]) at[axis] = extent[axis] - 1 - at[axis];
        }
        const std::span own(&volume.values[row * extent[2]], extent[2]);
        const std::span other(&volume.at(at), extent[2]);
        if (other.data() == own.data() && reversed[2]) std::ranges::reverse(own);
        if (other.data() <= own.data()) continue;
        reversed[2] ? std::swap_ranges(other.rbegin(), other.rend(), own.begin())
                    : std::swap_ranges(other.begin(), other.end(), own.begin());
      }
    });
  }
};

/// What brings `grid` nearest to our orientation.
Reorientation to_standard(const Grid& grid);

/// The direction of a file's axes, fastest first, as in "LPS".
std::string orientation_code(const Grid& grid);

/// DICOM and ITK count millimetres to the left and the back.
inline Point from_lps(const Point& point) { return {-point[0], -point[1], point[2]}; }

}  // namespace voxtrain
