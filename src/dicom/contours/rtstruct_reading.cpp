// An RTSTRUCT has outlines in planes, each of which stands for a slab.
#include "contour_files.hpp"

namespace voxtrain::dicom {
namespace {

struct Outline {
  std::vector<Point> corners;
  Point area{};  ///< along its normal; none if it is too thin to show one
  bool is_exclusive = false;
  std::optional<double> thickness;
  std::optional<Point> offset;
  std::string image;
};

struct Drawing {
  std::vector<Outline> outlines;
  std::string unknown_type;
  std::set<std::string> images;   ///< of its points and lines too
  bool names_its_planes = false;  ///< so that one without an outline is meant to be empty
};

/// The outlines of one structure, plane by plane.
struct Planes {
  Point normal{};
  std::vector<std::vector<const Outline*>> outlines;
  std::vector<Reach> reaches;
};

Point area_of(const std::vector<Point>& corners) {
  Point area{};
  double longest = 0;
  for (std::size_t i = 1; i + 1 < corners.size(); ++i) {
    area = area + 0.5 * cross(corners[i] - corners[0], corners[i + 1] - corners[0]);
    longest = std::max(longest, length(corners[i] - corners[0]));
  }
  return length(area) > 0.01 * longest ? area : Point{};
}

/// That of the largest outline, whose rounding matters least.
std::optional<Point> normal_of(const std::vector<Outline>& outlines) {
  Point area{};
  for (const Outline& outline : outlines) {
    if (length(outline.area) > length(area)) area = outline.area;
  }
  return length(area) > 1e-6 ? std::optional(1 / length(area) * area) : std::nullopt;
}

/// Nothing if it does not lie across `normal`.
std::optional<double> level_of(const Outline& outline, const Point& normal) {
  const auto [lowest, highest] = std::ranges::minmax(
      outline.corners, {}, [&](const Point& point) { return dot(point, normal); });
  if (dot(highest - lowest, normal) >= 10 * level_rounding) return std::nullopt;
  return dot(lowest + highest, normal) / 2;
}

std::optional<double> thickness_in(const gdcm::DataSet& tags, Tag tag, const Path& file) {
  const double thickness = number_in(tags, tag, file).value_or(0);
  return thickness > 0.01 && thickness < 100 ? std::optional(thickness) : std::nullopt;
}

/// Whether the one is, seen along the normal, anywhere near the other.
bool face_each_other(const std::vector<const Outline*>& one,
                     const std::vector<const Outline*>& other, const Point& normal) {
  const auto span_of = [&](const std::vector<const Outline*>& outlines, int axis) {
    std::pair span{HUGE_VAL, -HUGE_VAL};
    for (const Outline* outline : outlines) {
      for (const Point& corner : outline->corners) {
        const double at = corner[axis] - dot(corner, normal) * normal[axis];
        span = {std::min(span.first, at), std::max(span.second, at)};
      }
    }
    return span;
  };
  return std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) {
    const auto a = span_of(one, axis);
    const auto b = span_of(other, axis);
    return a.first <= b.second + level_rounding && b.first <= a.second + level_rounding;
  });
}

class StructureSet final : public Contours {
 public:
  StructureSet(const gdcm::DataSet& tags, const Path& source)
      : is_traced_(text_in(tags, Tag::model_name) == "rt-utils") {
    if (!tags.FindDataElement(gdcm_tag(Tag::roi_contours)) ||
        !tags.FindDataElement(gdcm_tag(Tag::rois)))
      fail_as_damaged(source);
    description = text_in(tags, Tag::structure_set_description);
    for (const gdcm::DataSet& frame : items_in(tags, Tag::referenced_frames)) {
      for (const gdcm::DataSet& study : items_in(frame, Tag::referenced_studies)) {
        for (const gdcm::DataSet& each : items_in(study, Tag::referenced_rt_series)) {
          series.push_back(text_in(each, Tag::series_uid));
          images_.add(items_in(each, Tag::contour_images));
        }
      }
    }
    std::map<std::int64_t, std::size_t> by_number;
    for (const gdcm::DataSet& roi : items_in(tags, Tag::rois)) {
      const std::int64_t number = parse_integer(text_in(roi, Tag::roi_number)).value_or(-1);
      if (number < 0 || number > INT32_MAX || !by_number.emplace(number, structures.size()).second)
        fail_as_damaged(source);
      structures.push_back(structure_from(roi, Tag::roi_name, static_cast<int>(number), tags));
      const std::string frame = text_in(roi, Tag::roi_frame_of_reference);
      require(frame_of_reference.empty() || frame.empty() || frame == frame_of_reference,
              source.string(),
              ": has structures in several frames of reference; export those of one scan");
      if (!frame.empty()) frame_of_reference = frame;
    }
    drawings_.resize(structures.size());
    for (const gdcm::DataSet& roi : items_in(tags, Tag::roi_contours)) {
      const auto known =
          by_number.find(parse_integer(text_in(roi, Tag::referenced_roi)).value_or(-1));
      if (known == by_number.end()) fail_as_damaged(source);
      add_outlines(roi, source, drawings_[known->second]);
    }
    std::set<std::string> drawn;
    for (std::size_t i = 0; i < structures.size(); ++i) {
      structures[i].is_blank = drawings_[i].outlines.empty() && drawings_[i].unknown_type.empty();
      drawn.merge(drawings_[i].images);
    }
    images_.settle(drawn, tags);
  }

  void fill(std::size_t which, const ScanPlace& scan,
            const std::function<void(std::int64_t)>& mark) const override {
    const Planes planes = planes_of(which, scan);
    for (std::size_t i = 0; i < planes.outlines.size(); ++i) {
      Combining combining = is_traced_ ? Combining::traced : Combining::nested;
      std::vector<std::span<const Point>> paths;
      for (const Outline* outline : planes.outlines[i]) {
        paths.emplace_back(outline->corners);
        if (outline->is_exclusive) combining = Combining::exclusive;
      }
      fill_plane(paths, combining, {planes.normal, planes.reaches[i].low, planes.reaches[i].high},
                 scan.grid, mark);
    }
  }

  [[nodiscard]] Doubts doubts(std::span<const std::size_t> used,
                              const ScanPlace& scan) const override {
    std::vector<std::string> emptied;
    std::vector<std::string> filled;
    for (const std::size_t which : used) {
      if (images_.is_ours || drawings_[which].names_its_planes) continue;
      const Planes planes = planes_of(which, scan);
      const std::string name = concat('"', structures[which].name, '"');
      if (seems_to_skip(planes)) emptied.push_back(name);
      if (std::ranges::count(planes.reaches, Between::perhaps_nothing, &Reach::above) > 0)
        filled.push_back(name);
    }
    Doubts found;
    if (!emptied.empty())
      found.push_back(doubt_about(file, Doubt::odd_contours, "the outlines of ",
                                  some_of(emptied, 5),
                                  " skip slices, which stay empty; if that is not meant, "
                                  "interpolate them and export them again"));
    if (!filled.empty())
      found.push_back(doubt_about(file, Doubt::odd_contours, "the outlines of ", some_of(filled, 5),
                                  " may skip slices; each is taken to reach halfway to the next, "
                                  "and the series that they were drawn on would settle it"));
    return found;
  }

 private:
  static void add_outlines(const gdcm::DataSet& roi, const Path& source, Drawing& drawing) {
    std::optional<double> plane_gap;
    for (const gdcm::DataSet& planes : items_in(roi, Tag::source_planes))
      plane_gap = thickness_in(planes, Tag::slice_spacing, source);
    drawing.names_its_planes = plane_gap.has_value();
    const auto points_in = [&](const gdcm::DataSet& contour, Tag tag) {
      const std::vector<double> numbers = numbers_in(contour, tag, source);
      if (numbers.size() % 3 != 0 ||
          !std::ranges::all_of(numbers, [](double number) { return std::abs(number) < 1e6; }))
        fail_as_damaged(source);
      std::vector<Point> points;
      for (std::size_t i = 0; i < numbers.size(); i += 3)
        points.push_back(from_lps({numbers[i], numbers[i + 1], numbers[i + 2]}));
      return points;
    };
    for (const gdcm::DataSet& contour : items_in(roi, Tag::contours)) {
      Outline outline{points_in(contour, Tag::contour_data)};
      const std::int64_t count = std::ssize(outline.corners);
      if (parse_integer(text_in(contour, Tag::contour_points)).value_or(count) != count)
        fail_as_damaged(source);
      for (const gdcm::DataSet& image : items_in(contour, Tag::contour_images))
        outline.image = text_in(image, Tag::referenced_instance);
      drawing.images.insert(outline.image);
      const std::string type = text_in(contour, Tag::contour_type);
      if (type == "POINT" || type.starts_with("OPEN_")) continue;
      if (type.empty()) fail_as_damaged(source);
      outline.is_exclusive = type == "CLOSEDPLANAR_XOR";
      // The second is not in the standard. It is a closed outline that a program has added.
      if (type != "CLOSED_PLANAR" && type != "INTERPOLATED_PLANAR" && !outline.is_exclusive)
        drawing.unknown_type = type;
      if (count == 0) continue;
      outline.area = area_of(outline.corners);
      outline.thickness = thickness_in(contour, Tag::slab_thickness, source);
      if (outline.thickness) {
        for (const Point& offset : points_in(contour, Tag::slab_offset)) outline.offset = offset;
      } else {
        outline.thickness = plane_gap;
      }
      drawing.outlines.push_back(std::move(outline));
    }
  }

  /// A structure in parts has gaps too, but they are wide, or the parts lie apart.
  static bool seems_to_skip(const Planes& planes) {
    const auto has_a_gap_above = [&](std::size_t i) {
      const Between above = planes.reaches[i].above;
      return above == Between::empty_slices || above == Between::perhaps_empty_slices;
    };
    for (std::size_t i = 0; i + 1 < planes.reaches.size(); ++i) {
      const bool is_odd = planes.reaches[i + 1].low - planes.reaches[i].high < widest_slice_gap ||
                          has_a_gap_above(i + 1);
      if (has_a_gap_above(i) && is_odd &&
          face_each_other(planes.outlines[i], planes.outlines[i + 1], planes.normal))
        return true;
    }
    return false;
  }

  /// Points and lines have none of their own, and take the first that they lie across.
  [[nodiscard]] Point rough_normal(std::size_t which, const ScanPlace& scan) const {
    const std::vector<Outline>& outlines = drawings_[which].outlines;
    if (const auto own = normal_of(outlines)) return *own;
    std::vector<Point> normals;
    if (is_drawn_on(*this, scan)) normals.push_back(scan.series.front().normal);
    for (const Drawing& other : drawings_) {
      if (const auto normal = normal_of(other.outlines)) normals.push_back(*normal);
    }
    for (const Grid& each : {scan.space.grid(), scan.grid}) {
      for (int axis = 0; axis < 3; ++axis) normals.push_back(slice_normal(each, axis));
    }
    const auto fitting = std::ranges::find_if(normals, [&](const Point& normal) {
      return std::ranges::all_of(
          outlines, [&](const Outline& outline) { return level_of(outline, normal).has_value(); });
    });
    return fitting != normals.end() ? *fitting : normals.front();
  }

  /// The grid's own, if the outlines' is that but for rounding.
  [[nodiscard]] Point normal_for(std::size_t which, const ScanPlace& scan) const {
    Point normal = rough_normal(which, scan);
    for (int axis = 0; axis < 3; ++axis) {
      const Point own = slice_normal(scan.grid, axis);
      const auto is_flat = [&](const Outline& outline) {
        return std::ranges::all_of(outline.corners, [&](const Point& corner) {
          return std::abs(dot(corner - outline.corners.front(), own)) <= 0.02;
        });
      };
      const double cosine = std::abs(dot(own, normal));
      if (cosine > 1 - 1e-6 ||
          (cosine > 0.999 && std::ranges::all_of(drawings_[which].outlines, is_flat)))
        normal = own;
    }
    const int axis = std::ranges::max({0, 1, 2}, {}, [&](int i) { return std::abs(normal[i]); });
    return std::copysign(1.0, normal[axis]) * normal;
  }

  [[nodiscard]] SliceClues clues_for(std::size_t which, const Point& normal,
                                     const ScanPlace& scan) const {
    SliceClues clues = clues_from(scan, normal, *this);
    clues.is_list_in_order = images_.is_ours;
    const std::string& image = drawings_[which].outlines.front().image;
    const bool is_on_another_series =
        series.size() > 1 && !image.empty() && !scan.series.empty() &&
        std::ranges::count(scan.series.front().images, image, &SourceSeries::Image::instance) == 0;
    if (is_on_another_series || drawings_[which].names_its_planes) clues.own_slices.clear();
    for (const Drawing& other : drawings_) {
      if (&other == &drawings_[which]) continue;
      std::vector<double> levels;
      for (const Outline& outline : other.outlines) {
        if (std::abs(dot(outline.area, normal)) > 0.9999 * length(outline.area))
          levels.push_back(dot(outline.corners.front(), normal));
      }
      clues.others.push_back(distinct_levels(std::move(levels)));
    }
    return clues;
  }

  [[nodiscard]] Planes planes_of(std::size_t which, const ScanPlace& scan) const {
    const Drawing& drawing = drawings_[which];
    require(drawing.unknown_type.empty(), file.string(), ": its structure \"",
            structures[which].name, "\" has outlines of the unknown type ",
            abridged(drawing.unknown_type, 32), "; export them as CLOSED_PLANAR");
    if (drawing.outlines.empty()) return {};
    Planes planes{normal_for(which, scan)};
    std::multimap<double, const Outline*> by_level;
    for (const Outline& outline : drawing.outlines) {
      const std::optional<double> level = level_of(outline, planes.normal);
      if (!level)
        fail(file.string(), ": its structure \"", structures[which].name,
             "\" has outlines that do not lie in parallel planes; export the structures again, "
             "each on one series");
      by_level.emplace(*level, &outline);
    }
    std::vector<Level> levels;
    for (const auto& [level, outline] : by_level) {
      if (levels.empty() || level - levels.back().at > level_rounding) {
        levels.push_back({level, outline->thickness, {}, images_.place_of(outline->image)});
        if (outline->offset) levels.back().offset = dot(*outline->offset, planes.normal);
        planes.outlines.emplace_back();
      }
      planes.outlines.back().push_back(outline);
    }
    planes.reaches = reaches_of(levels, clues_for(which, planes.normal, scan));
    return planes;
  }

  bool is_traced_;
  ImageList images_;
  std::vector<Drawing> drawings_;
};

}  // namespace

std::unique_ptr<Contours> read_rtstruct(const gdcm::File& content, const Path& file) {
  return std::make_unique<StructureSet>(content.GetDataSet(), file);
}

}  // namespace voxtrain::dicom
