// What the readers of RTSTRUCT and SEG share.
#pragma once

#include <gdcmFile.h>

#include "../dicom.hpp"
#include "../tags.hpp"
#include "slabs.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/dicom/contours.hpp"

namespace voxtrain::dicom {

std::unique_ptr<Contours> read_rtstruct(const gdcm::File& content, const Path& file);
std::unique_ptr<Contours> read_seg(const gdcm::File& content, const Path& file);

/// The frames of a compressed SEG, with `bytes` for each pixel.
Bytes decode_seg_frames(const gdcm::File& content, const Extent& extent, int bytes,
                        const Path& file);

/// With the name that `item` has under `tag`. `top` is the whole file.
Drawn structure_from(const gdcm::DataSet& item, Tag tag, int number, const gdcm::DataSet& top);

/// The images that a file lists as those of its series.
class ImageList {
 public:
  void add(const std::vector<gdcm::DataSet>& references);
  /// Forgets a list that may be only of the images that are `drawn` on, and so hides the others.
  void settle(const std::set<std::string>& drawn, const gdcm::DataSet& top);

  [[nodiscard]] std::optional<int> place_of(const std::string& instance) const;

  bool is_ours = false;  ///< and so whole, and in order

 private:
  std::map<std::string, int> places_;
};

/// What lies from `low` up to `high` along `normal`.
struct Slab {
  Point normal{};
  double low = 0;
  double high = 0;

  [[nodiscard]] bool holds(const Point& point) const {
    // So that a voxel midway between two slices is in one of them, whatever the rounding.
    constexpr double nudge = 1e-3;
    const double level = dot(point, normal) + nudge;
    return level >= low && level < high;
  }
};

bool is_drawn_on(const Contours& contours, const ScanPlace& scan);
/// What the scan tells of the slices across `normal` that the contours were drawn on.
SliceClues clues_from(const ScanPlace& scan, const Point& normal, const Contours& contours);

/// The voxels of `grid` that could lie in the part of `slab` that `points` span.
std::optional<Box> box_around(std::span<const Point> points, const Slab& slab, const Grid& grid);

/// Of length one, across the slices that `axis` steps through.
Point slice_normal(const Grid& grid, int axis);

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
