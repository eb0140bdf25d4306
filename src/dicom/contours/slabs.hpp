// How thick the planes of an RTSTRUCT or a SEG are. Each reaches halfway to the next slice of the
// series that it was drawn on, which must be worked out where that series is not at hand.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace voxtrain::dicom {

/// Levels that are closer, in millimetres, are one.
constexpr double level_rounding = 0.05;
/// Hardly any series has its slices further apart.
constexpr double widest_slice_gap = 10.5;

/// A plane in which something is drawn.
struct Level {
  double at = 0;                    ///< along the normal
  std::optional<double> thickness;  ///< as the file gives it
  std::optional<double> offset;     ///< likewise, of the middle of its slab
  std::optional<int> image;         ///< its place in the file's list of the series' images
};

/// What else is known of the slices that some levels were drawn on. Lists of levels are sorted.
struct SliceClues {
  std::vector<double> own_slices;           ///< of the very series
  std::vector<double> scan_slices;          ///< of the grid, where they are parallel
  std::vector<std::vector<double>> others;  ///< of other things that may be on those slices
  bool is_list_in_order = false;            ///< for certain
  bool is_thickness_a_hint = false;         ///< as it is of the slices, and not of their gaps
  double usual_gap = 1;                     ///< if nothing else tells
};

/// What lies between a level and the next.
enum class Between : std::uint8_t {
  nothing,
  empty_slices,
  perhaps_nothing,  ///< it is taken so, but slices may have been skipped
  perhaps_empty_slices,
};

struct Reach {
  double low = 0;
  double high = 0;
  Between above = Between::nothing;
};

/// For each of `levels`, which are sorted.
std::vector<Reach> reaches_of(std::span<const Level> levels, const SliceClues& clues);

/// Sorted, and each once.
std::vector<double> distinct_levels(std::vector<double> levels);

}  // namespace voxtrain::dicom
