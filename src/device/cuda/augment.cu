// The job is a plane. Its blocks leave at once if its intensities are to stay.
#include <limits>

#include "launch.cuh"
#include "voxtrain/graph/patch_maths.hpp"

namespace voxtrain::cuda {
namespace {

struct Planes {
  Planes(const ChangedPlanes& op, const Memory& memory)
      : data(memory.at<float>(op.planes)),
        intensities(memory.at<IntensityChange>(op.intensities)),
        extent(op.planes.extent),
        count(op.planes.voxels()) {}

  __device__ const IntensityChange& intensity() const { return intensities[job_index()]; }
  /// This job's plane of `all`, which is shaped like `data`.
  __device__ float* own(float* all) const { return all + job_index() * count; }

  float* data;
  const IntensityChange* intensities;
  Extent extent;
  std::int64_t count;
};

/// Often only one plane has work, so each gets enough blocks to occupy the card.
int blocks_per_plane(const Launcher& launcher, const Tensor& planes) {
  return blocks_for(launcher, planes.voxels(), std::min(planes.batch, 3), 4 * block_threads);
}

template <class Body>
void launch_on_planes(const Launcher& launcher, const Tensor& planes, const Body& body) {
  launch(launcher, blocks_per_plane(launcher, planes), planes.batch, body);
}

template <bool restores_zeros>
struct SampleImage {
  __device__ void operator()() const {
    const int sample = job_index() / channels;
    const SampleGeometry geometry = geometries[sample];
    const IntensityChange intensity = planes.intensity();
    const Half* crop = crops + sample * crop_room + job_index() % channels * voxels(geometry.crop);
    if (restores_zeros && intensity.keeps_zeros == 0) return;
    for_each_item(planes.count, [&](std::int64_t voxel) {
      const float value = resampled_value(crop, geometry, position_of(voxel, planes.extent));
      if constexpr (restores_zeros) {
        if (value == 0) planes.own(planes.data)[voxel] = 0;
      } else {
        planes.own(planes.data)[voxel] = with_noise_and_brightness(value, intensity, voxel);
      }
    });
  }

  Planes planes;
  const Half* crops;
  std::int64_t crop_room;
  int channels;
  const SampleGeometry* geometries;
};

struct SampleLabels {
  __device__ void operator()() const {
    const SampleGeometry geometry = geometries[job_index()];
    for_each_item(voxels(patch), [&](std::int64_t voxel) {
      labels[job_index() * voxels(patch) + voxel] =
          resampled_label(crops + job_index() * crop_room, geometry, position_of(voxel, patch));
    });
  }

  Label* labels;
  Extent patch;
  const Label* crops;
  std::int64_t crop_room;
  const SampleGeometry* geometries;
};

template <int axis>
struct BlurAlong {
  __device__ void operator()() const {
    if (!is_blurred(planes.intensity())) return;
    const float deviation = planes.intensity().blur[axis];
    const int radius = blur_radius(deviation);
    for_each_item(planes.count, [&](std::int64_t voxel) {
      const Extent at = position_of(voxel, planes.extent);
      float sum = 0;
      float total = 0;
      for (int tap = -radius; tap <= radius; ++tap) {
        Extent source = at;
        source[axis] = clamp_index(at[axis] + tap, planes.extent[axis]);
        const float weight = blur_weight(tap, deviation);
        sum += weight * planes.own(from)[offset_of(source, planes.extent)];
        total += weight;
      }
      planes.own(to)[voxel] = sum / total;
    });
  }

  Planes planes;
  float* from;
  float* to;
};

struct Coarsen {
  __device__ void operator()() const {
    if (!is_coarsened(planes.intensity())) return;
    const auto resolution = planes.intensity().resolution;
    const Extent& extent = planes.extent;
    for_each_item(planes.count, [&](std::int64_t voxel) {
      const Extent at = position_of(voxel, extent);
      const Cell cell{coarse_neighbours(at[0], extent[0], resolution[0]),
                      coarse_neighbours(at[1], extent[1], resolution[1]),
                      coarse_neighbours(at[2], extent[2], resolution[2])};
      planes.own(coarse)[voxel] = interpolate(cell, [&](const Extent& source) {
        return planes.own(planes.data)[offset_of(source, extent)];
      });
    });
  }

  Planes planes;
  float* coarse;
};

struct KeepCoarsened {
  __device__ void operator()() const {
    if (!is_coarsened(planes.intensity())) return;
    for_each_item(planes.count, [&](std::int64_t voxel) {
      planes.own(planes.data)[voxel] = planes.own(coarse)[voxel];
    });
  }

  Planes planes;
  float* coarse;
};

/// Statistics on their way up from threads to blocks to a plane.
struct Tally {
  __device__ void add(const Tally& other) {
    low = Least{}(low, other.low);
    negated_high = Least{}(negated_high, other.negated_high);
    sum += other.sum;
    squares += other.squares;
  }

  __device__ void add(double value) { add({value, -value, value, value * value}); }

  __device__ Tally over_block() const {
    return {block_reduce(low, Least{}), block_reduce(negated_high, Least{}), block_reduce(sum),
            block_reduce(squares)};
  }

  /// Every thread of the block must call these two.
  __device__ void put(Tally* blocks) const {
    const Tally total = over_block();
    if (thread_index() == 0) blocks[job_index() * block_count() + block_index()] = total;
  }

  __device__ static PlaneStatistics of_plane(const Tally* blocks, std::int64_t count) {
    Tally tally;
    for (int block = thread_index(); block < block_count(); block += block_threads)
      tally.add(blocks[job_index() * block_count() + block]);
    tally = tally.over_block();
    return statistics_from(static_cast<float>(tally.low), static_cast<float>(-tally.negated_high),
                           tally.sum, tally.squares, static_cast<double>(count));
  }

  double low = std::numeric_limits<double>::infinity();
  double negated_high = std::numeric_limits<double>::infinity();
  double sum = 0;
  double squares = 0;
};

enum class Pass : std::uint8_t { measure, change, restore };

template <Pass pass>
struct CurvePass {
  __device__ void operator()() const {
    const float strength = curve_strength(planes.intensity(), curve);
    if (strength == 1) return;
    float* values = planes.own(planes.data);
    Tally tally;
    if constexpr (pass == Pass::measure) {
      for_each_item(planes.count, [&](std::int64_t voxel) { tally.add(values[voxel]); });
      tally.put(before);
    } else if constexpr (pass == Pass::change) {
      const PlaneStatistics original = Tally::of_plane(before, planes.count);
      for_each_item(planes.count, [&](std::int64_t voxel) {
        tally.add(values[voxel] = along_curve(
                      values[voxel], curve, strength, original,
                      [](float base, float exponent) { return std::pow(base, exponent); }));
      });
      tally.put(after);
    } else {
      const PlaneStatistics original = Tally::of_plane(before, planes.count);
      const PlaneStatistics now = Tally::of_plane(after, planes.count);
      for_each_item(planes.count, [&](std::int64_t voxel) {
        values[voxel] = restored(values[voxel], now, original);
      });
    }
  }

  Planes planes;
  ApplyCurve::Curve curve;
  Tally* before;
  Tally* after;
};

template <bool restores_zeros>
Kernel sampling_kernel(const ResampleImage& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    launch_on_planes(launcher, op.planes,
                     SampleImage<restores_zeros>{{op, memory},
                                                 memory.at<Half>(op.crops),
                                                 op.crops.elements() / op.crops.batch,
                                                 op.crops.channels,
                                                 memory.at<SampleGeometry>(op.geometries)});
  }};
}

}  // namespace

Kernel make_kernel(const ResampleImage& op, const Launcher& launcher) {
  return sampling_kernel<false>(op, launcher);
}

Kernel make_kernel(const RestoreZeros& op, const Launcher& launcher) {
  return sampling_kernel<true>(op, launcher);
}

Kernel make_kernel(const ResampleLabels& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    launch_on_planes(
        launcher, op.labels,
        SampleLabels{memory.at<Label>(op.labels), op.labels.extent, memory.at<Label>(op.crops),
                     op.crops.voxels(), memory.at<SampleGeometry>(op.geometries)});
  }};
}

Kernel make_kernel(const Blur& op, const Launcher& launcher) {
  WorkspaceLayout workspace;
  const auto first_pass = workspace.reserve<float>(op.planes.elements());
  const auto second_pass = workspace.reserve<float>(op.planes.elements());
  return {workspace.bytes(), [=](const Memory& memory) {
            const Planes planes(op, memory);
            launch_on_planes(launcher, op.planes,
                             BlurAlong<0>{planes, planes.data, first_pass.in(memory)});
            launch_on_planes(launcher, op.planes,
                             BlurAlong<1>{planes, first_pass.in(memory), second_pass.in(memory)});
            launch_on_planes(launcher, op.planes,
                             BlurAlong<2>{planes, second_pass.in(memory), planes.data});
          }};
}

Kernel make_kernel(const LowResolution& op, const Launcher& launcher) {
  WorkspaceLayout workspace;
  const auto coarse = workspace.reserve<float>(op.planes.elements());
  return {workspace.bytes(), [=](const Memory& memory) {
            launch_on_planes(launcher, op.planes, Coarsen{{op, memory}, coarse.in(memory)});
            launch_on_planes(launcher, op.planes, KeepCoarsened{{op, memory}, coarse.in(memory)});
          }};
}

Kernel make_kernel(const ApplyCurve& op, const Launcher& launcher) {
  const std::size_t tallies =
      std::size_t{1} * op.planes.batch * blocks_per_plane(launcher, op.planes);
  WorkspaceLayout workspace;
  const auto before = workspace.reserve<Tally>(tallies);
  const auto after = workspace.reserve<Tally>(tallies);
  return {workspace.bytes(), [=](const Memory& memory) {
            const Planes planes(op, memory);
            launch_on_planes(
                launcher, op.planes,
                CurvePass<Pass::measure>{planes, op.curve, before.in(memory), after.in(memory)});
            launch_on_planes(
                launcher, op.planes,
                CurvePass<Pass::change>{planes, op.curve, before.in(memory), after.in(memory)});
            if (op.curve == ApplyCurve::Curve::contrast) return;
            launch_on_planes(
                launcher, op.planes,
                CurvePass<Pass::restore>{planes, op.curve, before.in(memory), after.in(memory)});
          }};
}

}  // namespace voxtrain::cuda
