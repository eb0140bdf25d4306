// A voxel is in a structure if its centre is inside an odd number of the outlines in its plane.
#include "contour_files.hpp"

namespace voxtrain::dicom {
namespace {

using Outline = std::vector<Point>;

/// The outlines of one structure that lie in one plane.
struct Plane {
  Point normal{};
  double level = 0;
  std::vector<Outline> outlines;
};

/// Twice its area, along its normal.
Point area_of(const Outline& outline) {
  Point area{};
  for (std::size_t i = 1; i + 1 < outline.size(); ++i)
    area = area + cross(outline[i] - outline[0], outline[i + 1] - outline[0]);
  return area;
}

/// That of the largest outline, whose rounding matters least.
Point normal_of(const std::vector<Outline>& outlines) {
  const Point area = area_of(std::ranges::max(
      outlines, {}, [](const Outline& outline) { return length(area_of(outline)); }));
  const int axis = std::ranges::max({0, 1, 2}, {}, [&](int i) { return std::abs(area[i]); });
  return std::copysign(1 / length(area), area[axis]) * area;
}

std::vector<Plane> planes_of(const std::vector<Outline>& outlines, const Point& normal,
                             const Path& file) {
  constexpr double rounding = 0.05;
  std::vector<Plane> planes;
  for (const Outline& outline : outlines) {
    const auto level_of = [&](const Point& point) { return dot(point, normal); };
    const auto [lowest, highest] = std::ranges::minmax(outline, {}, level_of);
    require(level_of(highest - lowest) < 10 * rounding, file.string(),
            ": has outlines that do not lie in parallel planes; export the structures again, each "
            "on one series");
    const double level = level_of(lowest + highest) / 2;
    const auto known = std::ranges::find_if(
        planes, [&](const Plane& plane) { return std::abs(plane.level - level) <= rounding; });
    (known != planes.end() ? *known : planes.emplace_back(Plane{normal, level}))
        .outlines.push_back(outline);
  }
  return planes;
}

/// Row by row, along the axis of the grid that lies most nearly in the plane.
void fill_plane(const Plane& plane, const Slab& slab, const Grid& grid,
                const std::function<void(std::int64_t)>& mark) {
  Outline all;
  for (const Outline& outline : plane.outlines)
    all.insert(all.end(), outline.begin(), outline.end());
  const std::optional<Box> box = box_around(all, slab, grid);
  if (!box) return;
  const int axis = std::ranges::min({2, 1, 0}, {}, [&](int i) {
    return std::round(100 * std::abs(dot(grid.steps[i], plane.normal)) / length(grid.steps[i]));
  });
  const Point step = grid.steps[axis] - dot(grid.steps[axis], plane.normal) * plane.normal;
  const Point along = 1 / dot(step, step) * step;
  const Point across = cross(plane.normal, step);
  Extent rows = box->extent;
  rows[axis] = 1;
  std::vector<double> crossings;
  for_each_position(rows, [&](const Extent& row) {
    Extent at{box->start[0] + row[0], box->start[1] + row[1], box->start[2] + row[2]};
    const Point start = grid.point_at(at);
    crossings.clear();
    for (const Outline& outline : plane.outlines) {
      Point last = outline.back() - start;
      for (const Point& corner : outline) {
        const Point next = corner - start;
        const double from = dot(last, across);
        const double to = dot(next, across);
        if ((from > 0) != (to > 0))
          crossings.push_back(std::lerp(dot(last, along), dot(next, along), from / (from - to)));
        last = next;
      }
    }
    std::ranges::sort(crossings);
    auto passed = crossings.begin();
    for (int i = 0; i < box->extent[axis]; ++i, ++at[axis]) {
      while (passed != crossings.end() && *passed <= i) ++passed;
      if ((passed - crossings.begin()) % 2 == 1 && slab.holds(grid.point_at(at)))
        mark(offset_of(at, grid.extent));
    }
  });
}

class StructureSet final : public Contours {
 public:
  StructureSet(const gdcm::DataSet& tags, const Path& source) {
    if (!tags.FindDataElement(gdcm_tag(Tag::roi_contours)) ||
        !tags.FindDataElement(gdcm_tag(Tag::rois)))
      fail_as_damaged(source);
    description = text_in(tags, Tag::structure_set_description);
    for (const gdcm::DataSet& frame : items_in(tags, Tag::referenced_frames)) {
      for (const gdcm::DataSet& study : items_in(frame, Tag::referenced_studies)) {
        for (const gdcm::DataSet& each : items_in(study, Tag::referenced_rt_series))
          series.push_back(text_in(each, Tag::series_uid));
      }
    }
    std::map<std::int64_t, std::vector<Outline>> by_number;
    for (const gdcm::DataSet& roi : items_in(tags, Tag::rois)) {
      const std::int64_t number = parse_integer(text_in(roi, Tag::roi_number)).value_or(-1);
      if (number < 0 || number > INT32_MAX || !by_number.try_emplace(number).second)
        fail_as_damaged(source);
      structures.push_back(
          {structure_name(roi, Tag::roi_name, static_cast<int>(number)), static_cast<int>(number)});
      const std::string frame = text_in(roi, Tag::roi_frame_of_reference);
      require(frame_of_reference.empty() || frame.empty() || frame == frame_of_reference,
              source.string(),
              ": has structures in several frames of reference; export those of one scan");
      if (!frame.empty()) frame_of_reference = frame;
    }
    for (const gdcm::DataSet& roi : items_in(tags, Tag::roi_contours)) {
      const auto known =
          by_number.find(parse_integer(text_in(roi, Tag::referenced_roi)).value_or(-1));
      if (known == by_number.end()) fail_as_damaged(source);
      for (const gdcm::DataSet& contour : items_in(roi, Tag::contours)) {
        add_outline(contour, source, known->second);
        if (const double gap = number_in(contour, Tag::slab_thickness, source).value_or(0);
            gap > 0.01 && gap < 100)
          told_gap_ = std::min(gap, told_gap_.value_or(gap));
      }
    }
    for (Drawn& structure : structures) {
      const std::vector<Outline>& outlines = by_number.at(structure.number);
      structure.is_blank = outlines.empty();
      outlines_.push_back(outlines);
    }
  }

  void fill(std::size_t which, const ScanPlace& scan,
            const std::function<void(std::int64_t)>& mark) const override {
    if (structures[which].is_blank) return;
    const Point normal = normal_for(which, scan.grid);
    const double gap = slice_gap(normal, scan);
    for (const Plane& plane : planes_of(outlines_[which], normal, file))
      fill_plane(plane, slab_around(plane.level, normal, gap, *this, scan), scan.grid, mark);
  }

  [[nodiscard]] Doubts doubts(const ScanPlace& scan) const override {
    const auto drawn = std::ranges::find(structures, false, &Drawn::is_blank);
    const bool is_own = is_drawn_on(*this, scan);
    if (drawn == structures.end() || told_gap_ || (!is_own && !scan.series.empty())) return {};
    const Point normal = normal_for(drawn - structures.begin(), scan.grid);
    const double gap = slice_gap(normal, scan);
    const Slab slab =
        slab_around(dot(outlines_[drawn - structures.begin()].front().front(), normal), normal,
                    gap_along(normal, scan.grid), *this, scan);
    if (gap < 1.5 * (slab.high - slab.low)) return {};
    return {doubt_about(file, Doubt::odd_contours, "its outlines are at least ", fixed(gap, 2),
                        " mm apart, and so skip slices; ",
                        is_own ? "those between stay empty" : "each is taken to be that thick")};
  }

 private:
  static void add_outline(const gdcm::DataSet& contour, const Path& source,
                          std::vector<Outline>& outlines) {
    const std::vector<double> numbers = numbers_in(contour, Tag::contour_data, source);
    const std::string type = text_in(contour, Tag::contour_type);
    const bool is_closed = type == "CLOSED_PLANAR" || type == "CLOSEDPLANAR_XOR";
    const auto count = parse_integer(text_in(contour, Tag::contour_points));
    if (numbers.size() % 3 != 0 ||
        count.value_or(std::ssize(numbers) / 3) != std::ssize(numbers) / 3 ||
        !(is_closed || type == "POINT" || type.starts_with("OPEN_")) ||
        !std::ranges::all_of(numbers, [](double number) { return std::abs(number) < 1e6; }))
      fail_as_damaged(source);
    Outline outline;
    for (std::size_t i = 0; i < numbers.size(); i += 3)
      outline.push_back(from_lps({numbers[i], numbers[i + 1], numbers[i + 2]}));
    if (is_closed && length(area_of(outline)) > 1e-6) outlines.push_back(std::move(outline));
  }

  /// The grid's own, if the outlines' is that but for rounding.
  [[nodiscard]] Point normal_for(std::size_t which, const Grid& on) const {
    const Point normal = normal_of(outlines_[which]);
    for (int axis = 0; axis < 3; ++axis) {
      const Point area = cross(on.steps[(axis + 1) % 3], on.steps[(axis + 2) % 3]);
      if (const double cosine = dot(area, normal) / length(area); std::abs(cosine) > 1 - 1e-6)
        return std::copysign(1 / length(area), cosine) * area;
    }
    return normal;
  }

  /// Of the outlines of every structure that is drawn across `normal`.
  [[nodiscard]] std::vector<double> levels_along(const Point& normal) const {
    std::vector<double> levels;
    for (const std::vector<Outline>& outlines : outlines_) {
      for (const Outline& outline : outlines) {
        const Point area = area_of(outline);
        if (std::abs(dot(area, normal)) > 0.9999 * length(area))
          levels.push_back(dot(outline.front(), normal));
      }
    }
    return levels;
  }

  /// Few files say how thick their slices were.
  [[nodiscard]] double slice_gap(const Point& normal, const ScanPlace& scan) const {
    if (told_gap_) return *told_gap_;
    return least_gap(levels_along(normal)).value_or(gap_along(normal, scan.grid));
  }

  std::optional<double> told_gap_;
  std::vector<std::vector<Outline>> outlines_;
};

}  // namespace

std::unique_ptr<Contours> read_rtstruct(const gdcm::File& content, const Path& file) {
  return std::make_unique<StructureSet>(content.GetDataSet(), file);
}

}  // namespace voxtrain::dicom
