#include "voxtrain/image/grid.hpp"

#include <algorithm>
#include <cmath>

namespace voxtrain {
namespace {

std::string show_point(const Point& point) {
  return concat('(', fixed(point[0], 3), ", ", fixed(point[1], 3), ", ", fixed(point[2], 3), ')');
}

}  // namespace

Spacing Grid::spacing() const { return {length(steps[0]), length(steps[1]), length(steps[2])}; }

Point Grid::point_at(const Extent& position) const {
  Point point = origin;
  for (int axis = 0; axis < 3; ++axis) {
    for (int i = 0; i < 3; ++i) point[i] += position[axis] * steps[axis][i];
  }
  return point;
}

std::array<double, 3> Grid::position_of(const Point& point) const {
  const auto& [a, b, c] = steps;
  const Point offset = point - origin;
  return 1 / dot(a, cross(b, c)) *
         Point{dot(offset, cross(b, c)), dot(offset, cross(c, a)), dot(offset, cross(a, b))};
}

bool Grid::overlaps(const Grid& other) const {
  AxisSet starts_before_end{};
  AxisSet ends_after_start{};
  for_each_position({2, 2, 2}, [&](Extent corner) {
    for (int axis = 0; axis < 3; ++axis) corner[axis] *= extent[axis] - 1;
    const auto position = other.position_of(point_at(corner));
    for (int axis = 0; axis < 3; ++axis) {
      starts_before_end[axis] |= position[axis] < other.extent[axis];
      ends_after_start[axis] |= position[axis] > -1;
    }
  });
  return starts_before_end == AxisSet{true, true, true} && ends_after_start == starts_before_end;
}

bool Grid::is_sound() const {
  const auto& [a, b, c] = steps;
  const double volume = dot(a, cross(b, c));
  return std::isfinite(length(origin)) && std::isfinite(volume) &&
         std::abs(volume) > 0.01 * length(a) * length(b) * length(c);
}

bool Grid::matches(const Grid& other, double slack) const {
  bool close = extent == other.extent;
  const double tolerance = slack * std::ranges::min(spacing());
  for_each_position({2, 2, 2}, [&](Extent corner) {
    for (int axis = 0; axis < 3; ++axis) corner[axis] *= extent[axis] - 1;
    close = close && length(point_at(corner) - other.point_at(corner)) <= tolerance;
  });
  return close;
}

bool Grid::is_on_lattice_of(const Grid& other) const {
  const auto position = other.position_of(origin);
  if (!(length(position) < 1e6)) return false;
  Extent start{};
  std::ranges::transform(position, start.begin(),
                         [](double along) { return static_cast<int>(std::lround(along)); });
  return matches({extent, other.point_at(start), other.steps});
}

double Grid::shear() const {
  const auto cosine = [&](int a, int b) {
    return std::abs(dot(steps[a], steps[b])) / (length(steps[a]) * length(steps[b]));
  };
  return std::max({cosine(0, 1), cosine(0, 2), cosine(1, 2)});
}

std::string show(const Grid& grid) {
  const Extent last{grid.extent[0] - 1, grid.extent[1] - 1, grid.extent[2] - 1};
  return concat(show(grid.extent), " voxels of ", show(grid.spacing()), " from ",
                show_point(grid.origin), " to ", show_point(grid.point_at(last)));
}

Reorientation Reorientation::inverse() const {
  Reorientation back;
  for (int axis = 0; axis < 3; ++axis) {
    back.source_axis[source_axis[axis]] = axis;
    back.reversed[source_axis[axis]] = reversed[axis];
  }
  return back;
}

Grid Reorientation::apply(const Grid& source) const {
  Grid grid;
  Extent first{};
  for (int axis = 0; axis < 3; ++axis) {
    const int from = source_axis[axis];
    grid.extent[axis] = source.extent[from];
    for (int i = 0; i < 3; ++i)
      grid.steps[axis][i] = reversed[axis] ? -source.steps[from][i] : source.steps[from][i];
    first[from] = reversed[axis] ? source.extent[from] - 1 : 0;
  }
  grid.origin = source.point_at(first);
  return grid;
}

Reorientation to_standard(const Grid& grid) {
  Reorientation best;
  double best_alignment = -1;
  std::array<int, 3> order{0, 1, 2};
  do {
    Reorientation candidate{.source_axis = order};
    double alignment = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const Point& step = grid.steps[order[axis]];
      alignment += std::abs(step[2 - axis]) / length(step);
      candidate.reversed[axis] = step[2 - axis] < 0;
    }
    // The margin lets an image and its mask break a 45° tie the same way, despite rounding.
    if (alignment > best_alignment + 1e-4) {
      best_alignment = alignment;
      best = candidate;
    }
  } while (std::ranges::next_permutation(order).found);
  return best;
}

std::string orientation_code(const Grid& grid) {
  const Reorientation back = to_standard(grid).inverse();
  std::string code;
  for (int axis = 2; axis >= 0; --axis)
    code += (back.reversed[axis] ? "IPL" : "SAR")[back.source_axis[axis]];
  return code;
}

}  // namespace voxtrain
