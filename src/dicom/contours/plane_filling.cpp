// Row by row, along the axis of the grid that lies most nearly in the plane.
#include "contour_files.hpp"

namespace voxtrain::dicom {
namespace {

/// What two decimals can move a point by, in millimetres.
constexpr double two_decimals = 0.01;

/// A point of the plane, in millimetres.
struct Flat {
  double x = 0;  ///< along the rows
  double y = 0;
};

class Polygon {
 public:
  explicit Polygon(std::vector<Flat> corners) : corners_(std::move(corners)) {
    const Flat& first = corners_.front();
    for_each_edge([&](const Flat& from, const Flat& to) {
      low_ = {std::min(low_.x, to.x), std::min(low_.y, to.y)};
      high_ = {std::max(high_.x, to.x), std::max(high_.y, to.y)};
      area += ((from.x - first.x) * (to.y - first.y) - (to.x - first.x) * (from.y - first.y)) / 2;
      perimeter_ += std::hypot(to.x - from.x, to.y - from.y);
    });
  }

  /// In order, where the line at `y` enters and leaves it.
  void cross_at(double y, std::vector<double>& crossings) const {
    crossings.clear();
    if (y < low_.y || y > high_.y) return;
    for_each_edge([&](const Flat& from, const Flat& to) {
      if ((from.y > y) != (to.y > y))
        crossings.push_back(std::lerp(from.x, to.x, (y - from.y) / (to.y - from.y)));
    });
    std::ranges::sort(crossings);
  }

  /// Calls `visit(from, to)` for each stretch of the line at `y` that is within `slack` of an edge.
  template <class Visit>
  void touch_at(double y, double slack, const Visit& visit) const {
    if (y < low_.y - slack || y > high_.y + slack) return;
    for_each_edge([&](const Flat& from, const Flat& to) {
      if (std::min(from.y, to.y) > y + slack || std::max(from.y, to.y) < y - slack) return;
      const auto x_at = [&](double side, double if_level) {
        const double share = from.y == to.y ? if_level : (y + side - from.y) / (to.y - from.y);
        return std::lerp(from.x, to.x, std::clamp(share, 0.0, 1.0));
      };
      const double one = x_at(-slack, 0);
      const double other = x_at(slack, 1);
      visit(std::min(one, other) - slack, std::max(one, other) + slack);
    });
  }

  /// A copy may have been rounded, or have other corners along the same curve.
  [[nodiscard]] bool has_the_path_of(const Polygon& other, double slack) const {
    const auto follows = [&](const Polygon& a, const Polygon& b) {
      return std::ranges::all_of(a.corners_,
                                 [&](const Flat& corner) { return b.touches(corner, slack); });
    };
    return std::abs(std::abs(area) - std::abs(other.area)) <= slack / 2 * perimeter_ &&
           meets_box_of(other) && follows(*this, other) && follows(other, *this);
  }

  /// Nearly all of its path must be, since a hole that was drawn by hand may graze the outside.
  [[nodiscard]] bool is_within(const Polygon& other) const {
    if (!meets_box_of(other)) return false;
    constexpr int samples = 40;
    int taken = 0;
    int outside = 0;
    double walked = 0;
    std::vector<double> crossings;
    for_each_edge([&](const Flat& from, const Flat& to) {
      const double side = std::hypot(to.x - from.x, to.y - from.y);
      for (; taken < samples && 10 * outside <= samples; ++taken) {
        const double along = (taken + 0.5) * perimeter_ / samples - walked;
        if (along >= side) break;
        const Flat point{std::lerp(from.x, to.x, along / side),
                         std::lerp(from.y, to.y, along / side)};
        other.cross_at(point.y, crossings);
        const auto passed = std::ranges::upper_bound(crossings, point.x) - crossings.begin();
        if (passed % 2 == 0 && !other.touches(point)) ++outside;
      }
      walked += side;
    });
    return taken > 0 && 10 * outside <= samples;
  }

  double area = 0;  ///< with the sign of its direction
  int weight = 1;   ///< -1 for a hole

 private:
  template <class Visit>
  void for_each_edge(const Visit& visit) const {
    const Flat* last = &corners_.back();
    for (const Flat& corner : corners_) visit(*std::exchange(last, &corner), corner);
  }

  [[nodiscard]] bool meets_box_of(const Polygon& other) const {
    return low_.x <= other.high_.x + two_decimals && other.low_.x <= high_.x + two_decimals &&
           low_.y <= other.high_.y + two_decimals && other.low_.y <= high_.y + two_decimals;
  }

  [[nodiscard]] bool touches(const Flat& point, double slack = two_decimals) const {
    bool is_near = false;
    touch_at(point.y, slack, [&](double from, double to) {
      is_near = is_near || (from <= point.x && point.x <= to);
    });
    return is_near;
  }

  std::vector<Flat> corners_;
  Flat low_{HUGE_VAL, HUGE_VAL};
  Flat high_{-HUGE_VAL, -HUGE_VAL};
  double perimeter_ = 0;
};

/// Without repeats, and with the holes marked.
std::vector<Polygon> nested_polygons(std::vector<Polygon> all, Combining combining, double pitch) {
  // No ring that is thinner has been drawn on purpose.
  const double slack = std::min(0.25, pitch / 4);
  std::ranges::stable_sort(all, std::greater(),
                           [](const Polygon& each) { return std::abs(each.area); });
  std::vector<Polygon> kept;
  for (Polygon& polygon : all) {
    const auto is_repeated = [&](const Polygon& other) {
      return (combining != Combining::traced || polygon.area * other.area >= 0) &&
             polygon.has_the_path_of(other, slack);
    };
    if (std::ranges::any_of(kept, is_repeated)) continue;
    const auto depth =
        std::ranges::count_if(kept, [&](const Polygon& other) { return polygon.is_within(other); });
    polygon.weight = depth % 2 == 0 ? 1 : -1;
    kept.push_back(std::move(polygon));
  }
  return kept;
}

/// How near to an outline a centre must be to lie on it. One that was traced through the centres
/// may have been rounded since.
double slack_for(std::span<const Point> corners, const Point& normal, const Grid& grid) {
  const Spacing spacing = grid.spacing();
  const double least = std::ranges::min(spacing);
  const int through = std::ranges::max({0, 1, 2}, {}, [&](int axis) {
    return std::abs(dot(grid.steps[axis], normal)) / spacing[axis];
  });
  const double rounded = std::min(two_decimals, least / 10);
  const bool is_traced = std::ranges::all_of(corners, [&](const Point& corner) {
    const Point at = grid.position_of(corner);
    return std::ranges::all_of(std::array{(through + 1) % 3, (through + 2) % 3}, [&](int axis) {
      return std::abs(at[axis] - std::round(at[axis])) * spacing[axis] <= rounded;
    });
  });
  return is_traced ? rounded : std::min(1e-3 * least, 1e-3);
}

}  // namespace

void fill_plane(std::span<const std::span<const Point>> outlines, Combining combining,
                const Slab& slab, const Grid& grid, const std::function<void(std::int64_t)>& mark) {
  std::vector<Point> all;
  for (const std::span<const Point> outline : outlines)
    all.insert(all.end(), outline.begin(), outline.end());
  const std::optional<Box> box = box_around(all, slab, grid);
  if (!box) return;
  const int axis = std::ranges::min({2, 1, 0}, {}, [&](int i) {
    return std::round(100 * std::abs(dot(grid.steps[i], slab.normal)) / length(grid.steps[i]));
  });
  const Point step = grid.steps[axis] - dot(grid.steps[axis], slab.normal) * slab.normal;
  const double pitch = length(step);
  const Point along = 1 / pitch * step;
  const Point across = cross(slab.normal, along);
  const auto flattened = [&](const Point& point) {
    return Flat{dot(point, along), dot(point, across)};
  };
  std::vector<Polygon> polygons;
  for (const std::span<const Point> outline : outlines) {
    std::vector<Flat> corners(outline.size());
    std::ranges::transform(outline, corners.begin(), flattened);
    polygons.emplace_back(std::move(corners));
  }
  if (combining != Combining::exclusive)
    polygons = nested_polygons(std::move(polygons), combining, pitch);
  const double slack = slack_for(all, slab.normal, grid);

  const int count = box->extent[axis];
  Extent rows = box->extent;
  rows[axis] = 1;
  std::vector<double> crossings;
  // Each says how its sum changes from one voxel to the next.
  std::vector<int> depths;
  std::vector<int> touches;
  for_each_position(rows, [&](const Extent& row) {
    Extent at{box->start[0] + row[0], box->start[1] + row[1], box->start[2] + row[2]};
    const Flat start = flattened(grid.point_at(at));
    const auto first_from = [&](double x) {
      return static_cast<int>(std::clamp(std::ceil((x - start.x) / pitch), 0.0, 1.0 * count));
    };
    depths.assign(count + 1, 0);
    touches.assign(count + 1, 0);
    for (const Polygon& polygon : polygons) {
      polygon.cross_at(start.y, crossings);
      for (std::size_t i = 0; i < crossings.size(); ++i)
        depths[first_from(crossings[i])] += i % 2 == 0 ? polygon.weight : -polygon.weight;
      polygon.touch_at(start.y, slack, [&](double from, double to) {
        ++touches[first_from(from)];
        --touches[first_from(to)];
      });
    }
    for (int i = 0, depth = 0, touching = 0; i < count; ++i, ++at[axis]) {
      depth += depths[i];
      touching += touches[i];
      const bool is_inside = combining == Combining::exclusive ? depth % 2 != 0 : depth > 0;
      if ((is_inside || touching > 0) && slab.holds(grid.point_at(at)))
        mark(offset_of(at, grid.extent));
    }
  });
}

}  // namespace voxtrain::dicom
