// What the readers of RTSTRUCT and SEG share.
#pragma once

#include <gdcmFile.h>

#include "dicom.hpp"
#include "dicom_tags.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/image/contours.hpp"

namespace voxtrain::dicom {

std::unique_ptr<Contours> read_rtstruct(const gdcm::File& content, const Path& file);
std::unique_ptr<Contours> read_seg(const gdcm::File& content, const Path& file);

std::string structure_name(const gdcm::DataSet& tags, Tag tag, int number);

/// What lies from `low` up to `high` along `normal`.
struct Slab {
  Point normal{};
  double low = 0;
  double high = 0;

  [[nodiscard]] bool holds(const Point& point) const {
    const double level = dot(point, normal);
    return level >= low && level < high;
  }
};

/// The slab around `level` of something drawn on a series whose slices are `gap` apart. If that is
/// the scan's own, it reaches halfway to the scan's next slices instead.
Slab slab_around(double level, const Point& normal, double gap, const Contours& contours,
                 const ScanPlace& scan);
bool is_drawn_on(const Contours& contours, const ScanPlace& scan);

/// The voxels of `grid` that could lie in the part of `slab` that `points` span.
std::optional<Box> box_around(std::span<const Point> points, const Slab& slab, const Grid& grid);

/// The least gap among `levels` that is more than rounding, if there is one.
std::optional<double> least_gap(std::vector<double> levels);
/// How far apart the grid's slices are along `normal`, if they lie across it; or about that.
double gap_along(const Point& normal, const Grid& grid);

}  // namespace voxtrain::dicom
