#include "voxtrain/infer/snapshot.hpp"

#include "voxtrain/base/statistics.hpp"

namespace voxtrain {
namespace {

/// In the scan's own voxels, and within the box that was kept of it.
Extent fullest_slices(const Box& box, const ValueMask& predicted, const ValueMask& reference,
                      int ignored) {
  std::array<std::vector<double>, 3> counts;
  for (int axis = 0; axis < 3; ++axis) {
    counts[axis].resize(box.extent[axis]);
    counts[axis][box.extent[axis] / 2] = 1e-9;  // where there is nothing to see
  }
  for_each_position(box.extent, [&](const Extent& at) {
    const std::int64_t offset =
        offset_of(box.start, reference.extent) + offset_of(at, reference.extent);
    const bool is_true = reference.values[offset] != 0 && reference.values[offset] != ignored;
    if (!is_true && predicted.values[offset] == 0) return;
    for (int axis = 0; axis < 3; ++axis) counts[axis][at[axis]] += is_true ? 1 : 1e-6;
  });
  Extent fullest{};
  for (int axis = 0; axis < 3; ++axis)
    fullest[axis] = static_cast<int>(std::ranges::max_element(counts[axis]) - counts[axis].begin());
  return fullest;
}

void to_grey(const std::vector<float>& values, int columns, Snapshot::Pixels& pixels) {
  std::vector<float> sorted = values;
  std::ranges::sort(sorted);
  const double black = quantile(sorted, 0.005);
  const double range = std::max(quantile(sorted, 0.995) - black, 1e-6);
  for (std::size_t i = 0; i < values.size(); ++i)
    pixels[i / columns * Snapshot::side + i % columns] =
        static_cast<std::uint8_t>(255 * std::clamp((values[i] - black) / range, 0.0, 1.0));
}

}  // namespace

std::vector<Snapshot> draw_snapshots(std::int64_t case_index, const CaseGeometry& geometry,
                                     const PreparedCase& scan, const DataPlan& plan,
                                     const ValueMask& predicted, const ValueMask& reference) {
  const Box& box = geometry.box;
  const Extent fullest = fullest_slices(box, predicted, reference, plan.ignored.value_or(-1));
  Spacing sides{};
  for (int axis = 0; axis < 3; ++axis)
    sides[axis] = geometry.original_extent[axis] > 1
                      ? box.extent[axis] * geometry.original_spacing[axis]
                      : 1e-9;
  const auto pixels_along = [&](int axis) {
    return std::max(
        1, static_cast<int>(std::lround(Snapshot::side * sides[axis] / std::ranges::max(sides))));
  };
  std::vector<std::uint8_t> shown_as(max_label_value + 1);
  std::uint8_t number = 0;
  for (const RegionPlan& region : plan.scored()) {
    ++number;
    for (const int value : region.values) shown_as[value] = number;
  }

  constexpr std::size_t most_channels = 16;
  std::vector<Snapshot> snapshots(std::min(plan.channels.size(), most_channels));
  for (int channel = 0; Snapshot& snapshot : snapshots) {
    snapshot.case_index = case_index;
    snapshot.channel = channel++;
    snapshot.extent = geometry.original_extent;
  }
  for (int across = 0; across < 3; ++across) {
    const int down = across == 0 ? 1 : 0;
    const int along = across == 2 ? 1 : 2;
    const int rows = pixels_along(down);
    const int columns = pixels_along(along);
    Box slice{.extent = scan.extent};
    slice.start[across] =
        static_cast<int>((fullest[across] + 0.5) * scan.extent[across] / box.extent[across]);
    slice.extent[across] = 1;
    std::vector<Half> stored(voxels(slice.extent) * plan.channels.size());
    scan.read(slice, stored.data());
    std::vector<std::vector<float>> values(snapshots.size());
    auto& layers = snapshots.front().planes[across];
    // Superior, anterior and the patient's right are up or to the left, so both axes run backwards.
    for (int shown_row = 0; shown_row < rows; ++shown_row) {
      for (int shown_column = 0; shown_column < columns; ++shown_column) {
        const int row = plan.are_pictures ? shown_row : rows - 1 - shown_row;
        const int column = plan.are_pictures ? shown_column : columns - 1 - shown_column;
        Cell cell{};
        cell[down] = neighbours_on_grid(row, rows, scan.extent[down]);
        cell[along] = neighbours_on_grid(column, columns, scan.extent[along]);
        for (std::size_t channel = 0; channel < values.size(); ++channel)
          values[channel].push_back(interpolate(cell, [&](const Extent& at) {
            return widen(stored[channel * voxels(slice.extent) + offset_of(at, slice.extent)]);
          }));
        Extent at = box.start;
        at[across] += fullest[across];
        at[down] += (2 * row + 1) * box.extent[down] / (2 * rows);
        at[along] += (2 * column + 1) * box.extent[along] / (2 * columns);
        const int pixel = shown_row * Snapshot::side + shown_column;
        layers[Snapshot::predicted][pixel] = shown_as[predicted.at(at)];
        layers[Snapshot::reference][pixel] = shown_as[reference.at(at)];
      }
    }
    for (Snapshot& snapshot : snapshots) {
      snapshot.sizes[across] = {rows, columns};
      snapshot.slices[across] = box.start[across] + fullest[across];
      snapshot.planes[across] = layers;
      to_grey(values[snapshot.channel], columns, snapshot.planes[across][Snapshot::image]);
    }
  }
  return snapshots;
}

}  // namespace voxtrain
