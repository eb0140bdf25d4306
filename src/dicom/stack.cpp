// From a sorted stack of slices to a regular grid.
#include <cmath>
#include <numbers>

#include "dicom.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/statistics.hpp"
#include "voxtrain/base/trilinear.hpp"

namespace voxtrain::dicom {
namespace {

Doubt about_gaps(const Stack& stack, const std::vector<double>& gaps) {
  const double least = std::ranges::min(gaps);
  std::vector<std::string> holes;
  bool are_whole_slices = true;
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    const double slices = std::round(gaps[i] / least);
    are_whole_slices = are_whole_slices && std::abs(gaps[i] / least - slices) < 0.1;
    if (slices > 1)
      holes.push_back(concat(slices - 1, " between ", stack[i].file.filename().string(), " and ",
                             stack[i + 1].file.filename().string()));
  }
  if (are_whole_slices && !holes.empty() && 2 * holes.size() <= gaps.size())
    return doubt_of({}, Doubt::missing_slices, "lacks slices: ", some_of(holes, 4));
  return doubt_of({}, Doubt::odd_series, "has uneven gaps between its slices, from ",
                  fixed(least, 2), " to ", fixed(std::ranges::max(gaps), 2), " mm");
}

/// With the slices' own pixels, as many more as their shift needs, and about the least of their
/// gaps.
Grid grid_around(const Stack& stack, std::vector<double> gaps, const Path& path) {
  const Slice& first = stack.front();
  const Grid own{{}, first.position, {first.normal(), first.down_column, first.along_row}};
  Point low{};
  Point high{};
  for (const Slice& slice : stack) {
    const Point at = own.position_of(slice.position);
    std::ranges::transform(low, at, low.begin(), std::ranges::min);
    std::ranges::transform(high, at, high.begin(), std::ranges::max);
  }
  std::ranges::sort(gaps);
  const double steps =
      std::max(std::round(high[0] / std::max(gaps.front(), quantile(gaps, 0.5) / 8)), 1.0);
  const auto side = [&](int axis, int pixels) {
    return static_cast<std::int64_t>(
        std::min(pixels + std::round(high[axis]) - std::round(low[axis]), 1e9));
  };
  return {shape_from({side(2, first.columns), side(1, first.rows),
                      static_cast<std::int64_t>(std::min(steps + 1, 1e9))},
                     path.string())
              .extent,
          first.position + std::round(low[1]) * first.down_column +
              std::round(low[2]) * first.along_row,
          {high[0] / steps * first.normal(), first.down_column, first.along_row}};
}

/// Bilinear, with `beyond` past half a pixel from the edge.
float value_in(const Volume<float>& slices, int z, double row, double column, float beyond) {
  if (row < -0.5 || row > slices.extent[1] - 0.5 || column < -0.5 ||
      column > slices.extent[2] - 0.5)
    return beyond;
  const Cell cell{Neighbours{z, z, 0}, neighbours_of(static_cast<float>(row)),
                  neighbours_of(static_cast<float>(column))};
  return interpolate(cell, [&](const Extent& at) {
    return slices.at({z, std::clamp(at[1], 0, slices.extent[1] - 1),
                      std::clamp(at[2], 0, slices.extent[2] - 1)});
  });
}

}  // namespace

Layout layout_of(const Stack& stack, const Path& path, Doubts& doubts) {
  const Slice& first = stack.front();
  const Point normal = first.normal();
  std::vector<double> gaps;
  for (std::size_t i = 1; i < stack.size(); ++i)
    gaps.push_back(dot(stack[i].position - stack[i - 1].position, normal));
  Point step = gaps.empty() ? first.thickness * normal
                            : 1.0 / static_cast<double>(gaps.size()) *
                                  (stack.back().position - first.position);
  const double degrees =
      std::atan2(length(cross(step, normal)), dot(step, normal)) * 180 / std::numbers::pi;
  // Positions are written with few digits.
  bool is_even = true;
  for (std::size_t i = 0; i < stack.size(); ++i)
    is_even = is_even && length(stack[i].position - first.position -
                                static_cast<double>(i) * step) <= 0.1 * length(step);
  // Other programs refuse an affine with any shear, so what is only rounding is taken out.
  if (length(cross(step, normal)) * static_cast<double>(gaps.size()) < 0.01)
    step = dot(step, normal) * normal;
  const Grid own{shape_from({first.columns, first.rows, std::ssize(stack)}, path.string()).extent,
                 first.position,
                 {step, first.down_column, first.along_row}};
  const bool is_tilted = degrees >= 0.5;
  if (is_even && !is_tilted) return {own};

  std::vector<std::string> causes;
  if (is_tilted) causes.push_back(concat("has a gantry tilt of ", fixed(degrees, 1), " degrees"));
  const Doubt uneven = about_gaps(stack, gaps);
  if (!is_even) causes.push_back(uneven.text);
  const Doubt::Kind kind = is_even ? Doubt::resampled : uneven.kind;
  const Grid grid = grid_around(stack, gaps, path);
  doubts.push_back(doubt_about(
      path, kind, join(causes, ", and "), "; it is resampled to ", show(grid.extent), " voxels of ",
      show(grid.spacing()),
      kind == Doubt::missing_slices ? ", which makes them up; export the series again" : ""));
  return {grid, false, is_even ? std::optional(own) : std::nullopt};
}

Volume<float> resample_stack(const Volume<float>& slices, const Stack& stack, const Grid& grid) {
  const float least = std::ranges::min(slices.values);
  std::vector<Point> starts;  // in the grid's voxels
  for (const Slice& slice : stack) starts.push_back(grid.position_of(slice.position));
  Volume<float> volume(grid.extent);
  int below = 0;
  for (int z = 0; z < grid.extent[0]; ++z) {
    while (below + 2 < std::ssize(starts) && starts[below + 1][0] <= z) ++below;
    const Point& low = starts[below];
    const Point& high = starts[below + 1];
    const auto share = static_cast<float>(std::clamp((z - low[0]) / (high[0] - low[0]), 0.0, 1.0));
    for_each_position({1, grid.extent[1], grid.extent[2]}, [&](const Extent& at) {
      volume.at({z, at[1], at[2]}) =
          std::lerp(value_in(slices, below, at[1] - low[1], at[2] - low[2], least),
                    value_in(slices, below + 1, at[1] - high[1], at[2] - high[2], least), share);
    });
  }
  return volume;
}

}  // namespace voxtrain::dicom
