#include <array>
#include <span>

#include "kernels.hpp"
#include "parallel.hpp"
#include "voxtrain/graph/patch_maths.hpp"
#include "voxtrain/graph/vector_maths.hpp"

namespace voxtrain::cpu {
namespace {

/// Calls `body(index, values, intensity)` for each plane.
template <class Body>
void for_each_plane(const ChangedPlanes& op, const Memory& memory, const Body& body) {
  for (int plane = 0; plane < op.planes.batch; ++plane) {
    body(plane, memory.at<float>(op.planes) + plane * op.planes.voxels(),
         memory.at<IntensityChange>(op.intensities)[plane]);
  }
}

void blur_along(int axis, float deviation, const Extent& extent, const float* from, float* to) {
  const int radius = blur_radius(deviation);
  std::array<float, max_blur_radius + 1> weights{};
  float total = 0;
  for (int tap = -radius; tap <= radius; ++tap)
    total += weights[std::abs(tap)] = blur_weight(tap, deviation);

  const int width = extent[2];
  parallel_rows(extent, [&](int z, int y, std::int64_t row) {
    float* sums = to + row;
    std::fill_n(sums, width, 0.0F);
    for (int tap = -radius; tap <= radius; ++tap) {
      const float weight = weights[std::abs(tap)] / total;
      Extent start{z, y, 0};
      if (axis < 2) start[axis] = clamp_index(start[axis] + tap, extent[axis]);
      const float* source = from + offset_of(start, extent);
      const int shift = axis == 2 ? tap : 0;
      const int inner_first = std::clamp(-shift, 0, width);
      const int inner_last = std::clamp(width - shift, inner_first, width);
      for (int x = 0; x < inner_first; ++x) sums[x] += weight * source[0];
      for (int x = inner_first; x < inner_last; ++x) sums[x] += weight * source[x + shift];
      for (int x = inner_last; x < width; ++x) sums[x] += weight * source[width - 1];
    }
  });
}

void coarsen(const LowResolution& op, const IntensityChange& intensity, const float* from,
             float* to, Neighbours* along_x) {
  const Extent& extent = op.planes.extent;
  for (int x = 0; x < extent[2]; ++x)
    along_x[x] = coarse_neighbours(intensity, op.place, extent, 2, x);
  parallel_rows(extent, [&](int z, int y, std::int64_t row) {
    const Cell cell{coarse_neighbours(intensity, op.place, extent, 0, z),
                    coarse_neighbours(intensity, op.place, extent, 1, y)};
    // The four rows around this one are blended first, which leaves a line to interpolate along.
    thread_local std::vector<float> blended;
    blended.assign(extent[2], 0);
    float* line = blended.data();
    for (unsigned corner = 0; corner < 8; corner += 2) {
      const float* source = from + offset_of(corner_of(cell, corner), extent);
      const float weight = weight_of(cell, corner);
      for (int x = 0; x < extent[2]; ++x) line[x] += weight * source[x];
    }
    for (int x = 0; x < extent[2]; ++x) {
      const auto [low, high, fraction] = along_x[x];
      to[row + x] = line[low] + fraction * (line[high] - line[low]);
    }
  });
}

struct BlockStatistics {
  float low;
  float high;
  double sum;
  double squares;
};

PlaneStatistics measure(const float* plane, const Runs& runs, BlockStatistics* blocks) {
  const std::int64_t count = runs.elements();
  parallel_blocks(count, block_elements, [=](std::int64_t first, std::int64_t last) {
    BlockStatistics block{plane[runs[first]], plane[runs[first]], 0, 0};
    for_each_run(runs, first, last, [&](std::int64_t start, std::int64_t length) {
      const float* values = plane + runs[start];
      float low = block.low;
      float high = block.high;
      double sum = 0;
      double squares = 0;
#pragma omp simd reduction(min : low) reduction(max : high) reduction(+ : sum, squares)
      for (std::int64_t i = 0; i < length; ++i) {
        low = values[i] < low ? values[i] : low;
        high = values[i] > high ? values[i] : high;
        sum += values[i];
        squares += double{values[i]} * values[i];
      }
      block = {low, high, block.sum + sum, block.squares + squares};
    });
    blocks[first / block_elements] = block;
  });
  BlockStatistics all = blocks[0];
  for (const BlockStatistics& block :
       std::span(blocks, divide_up(count, block_elements)).subspan(1)) {
    all = {std::min(all.low, block.low), std::max(all.high, block.high), all.sum + block.sum,
           all.squares + block.squares};
  }
  return statistics_from(all.low, all.high, all.sum, all.squares, static_cast<double>(count));
}

template <class Change>
void transform(float* values, std::int64_t count, const Change& change) {
  parallel_blocks(count, block_elements, [=](std::int64_t first, std::int64_t last) {
    std::transform(values + first, values + last, values + first, change);
  });
}

template <IntensityCurve curve>
void bend(float* values, std::int64_t count, float strength, PlaneStatistics plane) {
  transform(values, count, [=](float value) {
    return along_curve(value, curve, strength, plane, [](float base, float exponent) {
      return power_of_fraction(base, exponent);
    });
  });
}

}  // namespace

Kernel make_kernel(const Blur& op) {
  WorkspaceLayout workspace;
  const auto first_pass = workspace.reserve<float>(op.planes.voxels());
  const auto second_pass = workspace.reserve<float>(op.planes.voxels());
  return {workspace.bytes(), [=](const Memory& memory) {
            for_each_plane(op, memory,
                           [&](int /*plane*/, float* values, const IntensityChange& intensity) {
                             if (!is_blurred(intensity)) return;
                             const std::array stops{values, first_pass.in(memory),
                                                    second_pass.in(memory), values};
                             for (int axis = 0; axis < 3; ++axis)
                               blur_along(axis, intensity.blur[axis], op.planes.extent, stops[axis],
                                          stops[axis + 1]);
                           });
          }};
}

Kernel make_kernel(const LowResolution& op) {
  WorkspaceLayout workspace;
  const auto original = workspace.reserve<float>(op.planes.voxels());
  const auto along_x = workspace.reserve<Neighbours>(op.planes.extent[2]);
  return {workspace.bytes(), [=](const Memory& memory) {
            for_each_plane(
                op, memory, [&](int /*plane*/, float* values, const IntensityChange& intensity) {
                  if (!is_coarsened(intensity)) return;
                  std::copy_n(values, op.planes.voxels(), original.in(memory));
                  coarsen(op, intensity, original.in(memory), values, along_x.in(memory));
                });
          }};
}

Kernel make_kernel(const MeasurePlanes& op) {
  const Runs runs = op.runs_in_a_plane();
  WorkspaceLayout workspace;
  const auto blocks =
      workspace.reserve<BlockStatistics>(divide_up(runs.elements(), block_elements));
  return {
      workspace.bytes(), [=](const Memory& memory) {
        for_each_plane(op, memory, [&](int plane, float* values, const IntensityChange& intensity) {
          memory.at<PlaneStatistics>(op.statistics)[plane] =
              curve_strength(intensity, op.curve) == 1 ? PlaneStatistics{}
                                                       : measure(values, runs, blocks.in(memory));
        });
      }};
}

Kernel make_kernel(const ApplyCurve& op) {
  auto apply = &bend<IntensityCurve::contrast>;
  if (op.curve == IntensityCurve::gamma) apply = bend<IntensityCurve::gamma>;
  if (op.curve == IntensityCurve::inverted_gamma) apply = bend<IntensityCurve::inverted_gamma>;
  return {.run = [=](const Memory& memory) {
    for_each_plane(op, memory, [&](int plane, float* values, const IntensityChange& intensity) {
      if (const float strength = curve_strength(intensity, op.curve); strength != 1)
        apply(values, op.planes.voxels(), strength,
              memory.at<PlaneStatistics>(op.statistics)[plane]);
    });
  }};
}

Kernel make_kernel(const RestoreMoments& op) {
  return {.run = [op](const Memory& memory) {
    for_each_plane(op, memory, [&](int plane, float* values, const IntensityChange& intensity) {
      if (curve_strength(intensity, op.curve) == 1) return;
      const PlaneStatistics now = memory.at<PlaneStatistics>(op.statistics)[plane];
      const PlaneStatistics before = memory.at<PlaneStatistics>(op.before)[plane];
      transform(values, op.planes.voxels(),
                [=](float value) { return restored(value, now, before); });
    });
  }};
}

}  // namespace voxtrain::cpu
