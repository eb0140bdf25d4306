#include "voxtrain/image/grid.hpp"

#include <algorithm>
#include <cmath>

namespace voxtrain {
namespace {

double length(const Point& step) { return std::hypot(step[0], step[1], step[2]); }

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

bool Grid::is_sound() const {
  const auto& [a, b, c] = steps;
  const double volume = a[0] * (b[1] * c[2] - b[2] * c[1]) - a[1] * (b[0] * c[2] - b[2] * c[0]) +
                        a[2] * (b[0] * c[1] - b[1] * c[0]);
  return std::isfinite(length(origin)) && std::isfinite(volume) &&
         std::abs(volume) > 0.01 * length(a) * length(b) * length(c);
}

bool Grid::matches(const Grid& other, double slack) const {
  bool close = extent == other.extent;
  const double tolerance = slack * std::ranges::min(spacing());
  for_each_position({2, 2, 2}, [&](Extent corner) {
    for (int axis = 0; axis < 3; ++axis) corner[axis] *= extent[axis] - 1;
    const Point mine = point_at(corner);
    const Point theirs = other.point_at(corner);
    close = close &&
            length({mine[0] - theirs[0], mine[1] - theirs[1], mine[2] - theirs[2]}) <= tolerance;
  });
  return close;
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
