// From crops to patches: patch_maths.hpp's resampling, a row at a time so that it vectorises.
#include <cstring>
#include <limits>
#include <span>

#include "kernels.hpp"
#include "parallel.hpp"
#include "voxtrain/graph/patch_maths.hpp"

namespace voxtrain::cpu {
namespace {

constexpr int run_voxels = 32;
template <class T>
using RunOf = std::array<T, run_voxels>;

/// The cells around consecutive voxels of a row. A cell that overhangs the crop is moved inside it,
/// and the corners that this brings in get no weight, so no load needs a test.
struct Cells {
  static bool suit(const Extent& crop) {
    return crop[1] >= 2 && crop[2] >= 2 && voxels(crop) <= std::numeric_limits<int>::max();
  }

  Cells(const SampleGeometry& geometry, const Extent& first) : crop(geometry.crop) {
    offsets.fill(0);
    inside.fill(1);
    for (int axis = 0; axis < 3; ++axis) {
      const auto [by_z, by_y, by_x, shift] = geometry.patch_to_crop[axis];
      const float start =
          shift + by_z * static_cast<float>(first[0]) + by_y * static_cast<float>(first[1]);
      const int side = crop[axis];
      const float reach = side > 1 ? 1 : 0;
      for (int i = 0; i < run_voxels; ++i) {
        const float point = start + by_x * static_cast<float>(first[2] + i);
        const int low = std::max(std::min(static_cast<int>(point), side - 2), 0);
        const float fraction = point - static_cast<float>(low);
        offsets[i] = offsets[i] * side + low;
        inside[i] &= static_cast<int>(fraction >= 0) & static_cast<int>(fraction <= reach);
        weights[axis][0][i] = std::max(1 - std::abs(fraction), 0.0F);
        weights[axis][1][i] = std::max(1 - std::abs(fraction - 1), 0.0F);
      }
    }
  }

  /// Of a cell, along x. A crop of one slice has only the first two.
  [[nodiscard]] int edge_count() const { return crop[0] > 1 ? 4 : 2; }

  /// Both voxels of each cell's edge along x at (z, y) in the cell, as one word.
  template <class Pair, class Voxel>
  [[nodiscard]] RunOf<Pair> edges(const Voxel* values, int z, int y) const {
    const Voxel* corner = values + offset_of({z, y, 0}, crop);
    RunOf<Pair> pairs;
    for (int i = 0; i < run_voxels; ++i) std::memcpy(&pairs[i], corner + offsets[i], sizeof(Pair));
    return pairs;
  }

  Extent crop;
  RunOf<int> offsets;
  RunOf<int> inside;
  std::array<std::array<RunOf<float>, 2>, 3> weights;
};

RunOf<float> interpolated(const Half* crop, const SampleGeometry& geometry, const Extent& first) {
  const Cells cells(geometry, first);
  const auto& [along_z, along_y, along_x] = cells.weights;
  RunOf<float> sums{};
  for (int edge = 0; edge < cells.edge_count(); ++edge) {
    const auto pairs = cells.edges<std::uint32_t>(crop, edge / 2, edge % 2);
    for (int i = 0; i < run_voxels; ++i) {
      sums[i] += along_z[edge / 2][i] * along_y[edge % 2][i] *
                 (along_x[0][i] * widen(Half{static_cast<std::uint16_t>(pairs[i])}) +
                  along_x[1][i] * widen(Half{static_cast<std::uint16_t>(pairs[i] >> 16U)}));
    }
  }
  return sums;
}

/// Nearly every cell has one label at all its corners; only the rest need a vote.
RunOf<Label> interpolated(const Label* crop, const SampleGeometry& geometry, const Extent& first) {
  const Cells cells(geometry, first);
  RunOf<std::uint16_t> any{};
  RunOf<std::uint16_t> all;
  all.fill(0xffff);
  for (int edge = 0; edge < cells.edge_count(); ++edge) {
    const auto pairs = cells.edges<std::uint16_t>(crop, edge / 2, edge % 2);
    for (int i = 0; i < run_voxels; ++i) {
      any[i] |= pairs[i];
      all[i] &= pairs[i];
    }
  }
  RunOf<Label> labels{};
  if (any == RunOf<std::uint16_t>{}) return labels;
  for (int i = 0; i < run_voxels; ++i) {
    labels[i] = static_cast<Label>(any[i]);
    const bool unanimous = any[i] == all[i] && labels[i] == any[i] >> 8U;
    if (!unanimous || (labels[i] != 0 && cells.inside[i] == 0))
      labels[i] = resampled_label(crop, geometry, {first[0], first[1], first[2] + i});
  }
  return labels;
}

float value_of(Half stored) { return widen(stored); }
Label value_of(Label stored) { return stored; }

/// A row that lands on the crop's voxels is one of its rows, perhaps reversed.
template <class Voxel, class Value>
void copy_row(const Voxel* crop, const SampleGeometry& geometry, int z, int y,
              std::span<Value> row) {
  const auto [crop_z, crop_y, crop_x] = corner_of(cell_in_crop(geometry, {z, y, 0}), 0);
  std::ranges::fill(row, Value{});
  if (!contains(geometry.crop, {crop_z, crop_y, 0})) return;
  const Voxel* from = crop + offset_of({crop_z, crop_y, 0}, geometry.crop);
  const std::int64_t side = geometry.crop[2];
  if (geometry.patch_to_crop[2][2] > 0) {
    const std::int64_t end = std::min(std::ssize(row), side - crop_x);
    for (std::int64_t x = std::max(0, -crop_x); x < end; ++x) row[x] = value_of(from[crop_x + x]);
  } else {
    const std::int64_t end = std::min<std::int64_t>(std::ssize(row), crop_x + 1);
    for (std::int64_t x = std::max<std::int64_t>(0, crop_x + 1 - side); x < end; ++x)
      row[x] = value_of(from[crop_x - x]);
  }
}

/// `value_at` is the general rule for one voxel; `finish(row, where it starts)` follows each row.
template <class Voxel, class Value, class Finish>
void resample(const Voxel* crop, const SampleGeometry& geometry, const Extent& patch, Value* values,
              Value (*value_at)(const Voxel*, const SampleGeometry&, const Extent&),
              const Finish& finish) {
  parallel_rows(patch, [&](int z, int y, std::int64_t offset) {
    const std::span row(values + offset, patch[2]);
    if (geometry.interpolated == 0) {
      copy_row(crop, geometry, z, y, row);
    } else if (Cells::suit(geometry.crop)) {
      for (int x = 0; x < patch[2]; x += run_voxels)
        std::copy_n(interpolated(crop, geometry, {z, y, x}).begin(),
                    std::min(run_voxels, patch[2] - x), &row[x]);
    } else {
      for (int x = 0; x < patch[2]; ++x) row[x] = value_at(crop, geometry, {z, y, x});
    }
    finish(row, Extent{z, y, 0});
  });
}

struct PlaneSource {
  SampleGeometry geometry;
  IntensityChange intensity;
  const Half* crop;
};

PlaneSource source_of(const ResampleImage& op, const Memory& memory, int plane) {
  const int channels = op.planes.batch / op.crops.batch;
  const int sample = plane / channels;
  const SampleGeometry geometry =
      from_start(memory.at<SampleGeometry>(op.geometries)[sample], op.place.start);
  return {geometry, memory.at<IntensityChange>(op.intensities)[plane],
          memory.at<Half>(op.crops) + sample * (op.crops.elements() / op.crops.batch) +
              plane % channels * voxels(geometry.crop)};
}

}  // namespace

Kernel make_kernel(const ResampleImage& op) {
  return {.run = [op](const Memory& memory) {
    for (int plane = 0; plane < op.planes.batch; ++plane) {
      const auto [geometry, intensity, crop] = source_of(op, memory, plane);
      resample(crop, geometry, op.planes.extent,
               memory.at<float>(op.planes) + plane * op.planes.voxels(), resampled_value,
               [intensity = intensity, &op](std::span<float> row, const Extent& start) {
                 if (intensity.noise > 0) {
                   std::int64_t offset = offset_of(op.place.in_whole(start), op.place.whole);
                   for (float& value : row)
                     value = with_noise_and_brightness(value, intensity, offset++);
                 } else {
                   std::ranges::transform(
                       row, row.begin(),
                       [factor = intensity.brightness](float value) { return value * factor; });
                 }
               });
    }
  }};
}

Kernel make_kernel(const RestoreZeros& op) {
  return {.run = [op](const Memory& memory) {
    const Extent& patch = op.planes.extent;
    for (int plane = 0; plane < op.planes.batch; ++plane) {
      const PlaneSource source = source_of(op, memory, plane);
      if (source.intensity.keeps_zeros == 0) continue;
      float* values = memory.at<float>(op.planes) + plane * op.planes.voxels();
      parallel_rows(patch, [&](int z, int y, std::int64_t offset) {
        for (int x = 0; x < patch[2]; ++x) {
          if (resampled_value(source.crop, source.geometry, {z, y, x}) == 0) values[offset + x] = 0;
        }
      });
    }
  }};
}

Kernel make_kernel(const ResampleLabels& op) {
  return {.run = [op](const Memory& memory) {
    for (int sample = 0; sample < op.labels.batch; ++sample) {
      resample(memory.at<Label>(op.crops) + sample * op.crops.voxels(),
               from_start(memory.at<SampleGeometry>(op.geometries)[sample], op.start),
               op.labels.extent, memory.at<Label>(op.labels) + sample * op.labels.voxels(),
               resampled_label, [](std::span<Label> /*row*/, const Extent& /*start*/) {});
    }
  }};
}

}  // namespace voxtrain::cpu
