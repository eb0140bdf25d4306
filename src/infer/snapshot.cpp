#include "voxtrain/infer/snapshot.hpp"

#include "voxtrain/base/statistics.hpp"
#include "voxtrain/base/vectors.hpp"

namespace voxtrain {
namespace {

/// A case's two masks, within the box that was kept of its scan.
struct ShownMasks {
  /// Calls `visit(position in the box, predicted value, true value)` where either is not 0.
  void for_each_labelled(const auto& visit) const {
    for_each_position({box.extent[0], box.extent[1], 1}, [&](Extent at) {
      const std::int64_t row =
          offset_of(box.start, reference.extent) + offset_of(at, reference.extent);
      for (; at[2] < box.extent[2]; ++at[2]) {
        const int ours = predicted.values[row + at[2]];
        const int theirs = reference.values[row + at[2]];
        if ((ours | theirs) != 0) visit(at, ours, theirs);
      }
    });
  }

  const Box& box;
  const ValueMask& predicted;
  const ValueMask& reference;
  // By value.
  std::vector<std::uint8_t> shown_as = std::vector<std::uint8_t>(max_label_value + 1);
  std::vector<std::uint8_t> is_in_focus = shown_as;
};

/// With the most of the focus in the reference, or else in the prediction.
Extent fullest_slices(const ShownMasks& masks) {
  std::array<std::vector<double>, 3> counts;
  for (int axis = 0; axis < 3; ++axis) {
    counts[axis].resize(masks.box.extent[axis]);
    counts[axis][masks.box.extent[axis] / 2] = 1e-9;  // where there is nothing to see
  }
  masks.for_each_labelled([&](const Extent& at, int ours, int theirs) {
    for (int axis = 0; axis < 3; ++axis)
      counts[axis][at[axis]] += masks.is_in_focus[theirs] + 1e-6 * masks.is_in_focus[ours];
  });
  Extent fullest{};
  for (int axis = 0; axis < 3; ++axis)
    fullest[axis] = static_cast<int>(std::ranges::max_element(counts[axis]) - counts[axis].begin());
  return fullest;
}

/// Around the reference and what the slices show of the prediction, with room to see where it is.
Box crop_around(const ShownMasks& masks, const Extent& slices, const Spacing& spacing) {
  const Extent& extent = masks.box.extent;
  Extent low = extent;
  Extent end{};
  masks.for_each_labelled([&](const Extent& at, int ours, int theirs) {
    const bool is_cut = at[0] == slices[0] || at[1] == slices[1] || at[2] == slices[2];
    if (masks.shown_as[theirs] == 0 && !(is_cut && masks.shown_as[ours] != 0)) return;
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = std::min(low[axis], at[axis]);
      end[axis] = std::max(end[axis], at[axis] + 1);
    }
  });
  if (end == Extent{}) return {.extent = extent};
  double longest = 48 * std::min(spacing[1], spacing[2]);  // a few voxels enlarged show nothing
  for (int axis = 0; axis < 3; ++axis) {
    if (extent[axis] > 1) longest = std::max(longest, (end[axis] - low[axis]) * spacing[axis]);
  }
  Box crop;
  for (int axis = 0; axis < 3; ++axis) {
    const double millimetres =
        std::max((end[axis] - low[axis]) * spacing[axis], 0.6 * longest) + 0.3 * longest;
    crop.extent[axis] =
        static_cast<int>(std::min<double>(std::ceil(millimetres / spacing[axis]), extent[axis]));
    crop.start[axis] = std::clamp((low[axis] + end[axis] - crop.extent[axis]) / 2, 0,
                                  extent[axis] - crop.extent[axis]);
  }
  return crop;
}

/// What one channel has on the three planes.
struct ShownValues {
  /// Black and white: around the focus, but never so near that they show only noise.
  [[nodiscard]] std::pair<double, double> window() const {
    const auto range_of = [](std::vector<float> values) {
      std::ranges::sort(values);
      return std::pair(quantile(values, 0.005), quantile(values, 0.995));
    };
    std::vector<float> all;
    for (const std::vector<float>& plane : planes) append(all, plane);
    const auto [least, most] = range_of(all);
    if (in_focus.empty()) return {least, most};
    const auto [low, high] = range_of(in_focus);
    const double floor = std::min(least, low);
    const double ceiling = std::max(most, high);
    const double width = std::clamp(2 * (high - low), (ceiling - floor) / 4, ceiling - floor);
    const double black = std::max(std::min((low + high - width) / 2, ceiling - width), floor);
    return {black, black + width};
  }

  void draw(Snapshot& snapshot) const {
    const auto [black, white] = window();
    for (int plane = 0; plane < 3; ++plane) {
      const int columns = snapshot.sizes[plane][1];
      for (std::size_t i = 0; i < planes[plane].size(); ++i)
        snapshot.planes[plane][Snapshot::image][i / columns * Snapshot::side + i % columns] =
            static_cast<std::uint8_t>(
                255 *
                std::clamp((planes[plane][i] - black) / std::max(white - black, 1e-6), 0.0, 1.0));
    }
  }

  std::array<std::vector<float>, 3> planes;
  std::vector<float> in_focus;
};

/// The two voxels of a line that lie around a place on it, which is given from 0 to 1.
Neighbours neighbours_at_share(double share, int length) {
  constexpr int steps = 1 << 16;
  return neighbours_on_grid(static_cast<int>(share * steps), steps, length);
}

/// Draws the masks of the plane that lies `across` an axis, and adds its intensities to `values`.
void draw_plane(int across, const Box& crop, const ShownMasks& masks, const PreparedCase& scan,
                const DataPlan& plan, Snapshot& snapshot, std::vector<ShownValues>& values) {
  const Box& box = masks.box;
  const int down = across == 0 ? 1 : 0;
  const int along = across == 2 ? 1 : 2;
  const auto sides = snapshot.sizes[across];
  const int rows = sides[0];
  const int columns = sides[1];
  Box slice{.extent = scan.extent};
  slice.start[across] = static_cast<int>((snapshot.slices[across] - box.start[across] + 0.5) *
                                         scan.extent[across] / box.extent[across]);
  slice.extent[across] = 1;
  std::vector<Half> stored(voxels(slice.extent) * plan.channels.size());
  scan.read(slice, stored.data());
  for_each_position({1, rows, columns}, [&](const Extent& pixel) {
    Cell cell{};
    Extent at = snapshot.slices;
    for (const auto& [axis, index, count] :
         {std::array<int, 3>{down, pixel[1], rows}, {along, pixel[2], columns}}) {
      // Superior, anterior and the patient's right are up or to the left, so both axes run
      // backwards.
      const double place =
          crop.start[axis] +
          crop.extent[axis] * (plan.are_pictures ? index + 0.5 : count - index - 0.5) / count;
      cell[axis] = neighbours_at_share(place / box.extent[axis], scan.extent[axis]);
      at[axis] = box.start[axis] + static_cast<int>(place);
    }
    const int ours = masks.predicted.at(at);
    const int theirs = masks.reference.at(at);
    snapshot.planes[across][Snapshot::predicted][pixel[1] * Snapshot::side + pixel[2]] =
        masks.shown_as[ours];
    snapshot.planes[across][Snapshot::reference][pixel[1] * Snapshot::side + pixel[2]] =
        masks.shown_as[theirs];
    for (std::size_t channel = 0; channel < values.size(); ++channel) {
      const float value = interpolate(cell, [&](const Extent& voxel) {
        return widen(stored[channel * voxels(slice.extent) + offset_of(voxel, slice.extent)]);
      });
      values[channel].planes[across].push_back(value);
      if (masks.is_in_focus[ours] + masks.is_in_focus[theirs] > 0)
        values[channel].in_focus.push_back(value);
    }
  });
}

}  // namespace

std::vector<Snapshot> draw_snapshots(std::int64_t case_index, const CaseGeometry& geometry,
                                     const PreparedCase& scan, const DataPlan& plan,
                                     const ValueMask& predicted, const ValueMask& reference,
                                     std::size_t focus) {
  ShownMasks masks{geometry.box, predicted, reference};
  for (std::size_t which = 0; const RegionPlan& region : plan.scored()) {
    for (const int value : region.values) {
      masks.shown_as[value] = static_cast<std::uint8_t>(which + 1);
      if (which == focus) masks.is_in_focus[value] = 1;
    }
    ++which;
  }
  const Extent slices = fullest_slices(masks);
  const Box crop = crop_around(masks, slices, geometry.original_spacing);

  constexpr std::size_t most_channels = 16;
  std::vector<Snapshot> snapshots(std::min(plan.channels.size(), most_channels));
  Snapshot& first = snapshots.front();
  first.case_index = case_index;
  first.extent = geometry.original_extent;
  Spacing sides{};
  for (int axis = 0; axis < 3; ++axis) {
    sides[axis] =
        first.extent[axis] > 1 ? crop.extent[axis] * geometry.original_spacing[axis] : 1e-9;
    first.slices[axis] = geometry.box.start[axis] + slices[axis];
  }
  const auto pixels_along = [&](int axis) {
    return std::max(
        1, static_cast<int>(std::lround(Snapshot::side * sides[axis] / std::ranges::max(sides))));
  };
  std::vector<ShownValues> values(snapshots.size());
  for (int across = 0; across < 3; ++across) {
    first.sizes[across] = {pixels_along(across == 0 ? 1 : 0), pixels_along(across == 2 ? 1 : 2)};
    draw_plane(across, crop, masks, scan, plan, first, values);
  }
  std::fill(snapshots.begin() + 1, snapshots.end(), first);
  for (int channel = 0; Snapshot& snapshot : snapshots) {
    values[channel].draw(snapshot);
    snapshot.channel = channel++;
  }
  return snapshots;
}

}  // namespace voxtrain
