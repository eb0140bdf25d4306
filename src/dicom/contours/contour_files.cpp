#include "contour_files.hpp"

#include <gdcmReader.h>

#include <fstream>
#include <sstream>

#include "../character_sets.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace dicom {
namespace {

/// One that is damaged counts, if its start names either class: reading it will say what is wrong.
bool is_contour_file(const Path& file) {
  if (!std::filesystem::is_regular_file(file) || scan_stem(file)) return false;
  std::string start(512, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  for (const char* sop_class : {"1.2.840.10008.5.1.4.1.1.481.3", "1.2.840.10008.5.1.4.1.1.66.4",
                                "1.2.840.10008.5.1.4.1.1.66.7"}) {
    if (start.find(sop_class) != std::string::npos) return true;
  }
  return false;
}

}  // namespace

Drawn structure_from(const gdcm::DataSet& item, Tag tag, int number, const gdcm::DataSet& top) {
  const bool has_its_own = item.FindDataElement(gdcm_tag(Tag::character_set));
  const CharacterSet letters(text_in(has_its_own ? item : top, Tag::character_set));
  const std::string bytes = untrimmed_text_in(item, tag);
  const std::optional<std::string> decoded = letters.decode(bytes);
  const std::string name = abridged(trimmed(decoded.value_or(name_as_utf8(bytes))));
  return {name.empty() ? concat("structure ", number) : name, number, false, !decoded};
}

void ImageList::add(const std::vector<gdcm::DataSet>& references) {
  for (const gdcm::DataSet& reference : references)
    places_.emplace(text_in(reference, Tag::referenced_instance), places_.size());
}

void ImageList::settle(const std::set<std::string>& drawn, const gdcm::DataSet& top) {
  is_ours = text_in(top, Tag::manufacturer) == "voxtrain";
  places_.erase("");
  if (!is_ours &&
      std::ranges::all_of(places_, [&](const auto& entry) { return drawn.contains(entry.first); }))
    places_.clear();
}

std::optional<int> ImageList::place_of(const std::string& instance) const {
  const auto found = places_.find(instance);
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

bool is_drawn_on(const Contours& contours, const ScanPlace& scan) {
  return !scan.series.empty() && std::ranges::count(contours.series, scan.series.front().uid) > 0;
}

SliceClues clues_from(const ScanPlace& scan, const Point& normal, const Contours& contours) {
  const auto is_parallel = [&](const Point& other) {
    return std::abs(dot(normal, other)) > 0.9999;
  };
  SliceClues clues{.usual_gap = 0};
  for (const Point& step : scan.grid.steps)
    clues.usual_gap = std::max(clues.usual_gap, std::abs(dot(step, normal)));
  std::vector<double> levels;
  if (scan.series.empty()) {
    for (int axis = 0; axis < 3; ++axis) {
      if (!is_parallel(slice_normal(scan.grid, axis))) continue;
      for (int i = 0; i < scan.grid.extent[axis]; ++i)
        levels.push_back(dot(scan.grid.origin + i * scan.grid.steps[axis], normal));
    }
    clues.scan_slices = distinct_levels(std::move(levels));
  } else if (is_parallel(scan.series.front().normal)) {
    for (const SourceSeries::Image& image : scan.series.front().images)
      levels.push_back(dot(image.position, normal));
    std::ranges::sort(levels);
    if (is_drawn_on(contours, scan)) clues.own_slices = levels;
    // Contours that name no series may well be of this one.
    if (contours.series.empty()) clues.others.push_back(clues.scan_slices = levels);
  }
  return clues;
}

std::optional<Box> box_around(std::span<const Point> points, const Slab& slab, const Grid& grid) {
  Point low{HUGE_VAL, HUGE_VAL, HUGE_VAL};
  Point high = -1 * low;
  for (const Point& point : points) {
    for (const double level : {slab.low, slab.high}) {
      const Point at = grid.position_of(point + (level - dot(point, slab.normal)) * slab.normal);
      std::ranges::transform(low, at, low.begin(), std::ranges::min);
      std::ranges::transform(high, at, high.begin(), std::ranges::max);
    }
  }
  Box box;
  constexpr double margin = 0.25;  // for centres on its border
  for (int axis = 0; axis < 3; ++axis) {
    const double first = std::max(std::ceil(low[axis] - margin), 0.0);
    const double last = std::min(std::floor(high[axis] + margin), grid.extent[axis] - 1.0);
    if (!(first <= last)) return std::nullopt;
    box.start[axis] = static_cast<int>(first);
    box.extent[axis] = static_cast<int>(last - first) + 1;
  }
  return box;
}

Point slice_normal(const Grid& grid, int axis) {
  const Point area = cross(grid.steps[(axis + 1) % 3], grid.steps[(axis + 2) % 3]);
  return 1 / length(area) * area;
}

}  // namespace dicom

std::optional<Path> contours_at(const Path& path) {
  if (!std::filesystem::is_directory(path))
    return dicom::is_contour_file(path) ? std::optional(path) : std::nullopt;
  const std::vector<Path> files = list_folder(path);
  return files.size() == 1 && dicom::is_contour_file(files.front()) ? std::optional(files.front())
                                                                    : std::nullopt;
}

std::unique_ptr<Contours> read_contours(const Path& file) try {
  dicom::silence_gdcm();
  std::string bytes = read_text(file, std::size_t{1} << 32U);
  const std::optional<std::size_t> start = dicom::start_if_sound(bytes);
  if (!start) dicom::fail_as_damaged(file);
  std::istringstream stream(std::move(bytes.erase(0, *start)));
  gdcm::Reader reader;
  reader.SetStream(stream);
  if (!reader.Read()) dicom::fail_as_damaged(file);
  const bool has_pixels =
      reader.GetFile().GetDataSet().FindDataElement(dicom::gdcm_tag(dicom::Tag::segments));
  std::unique_ptr<Contours> contours =
      (has_pixels ? dicom::read_seg : dicom::read_rtstruct)(reader.GetFile(), file);
  contours->file = file;
  return contours;
} catch (const Error&) {
  throw;
} catch (const std::exception&) {
  dicom::fail_as_damaged(file);
}

}  // namespace voxtrain
