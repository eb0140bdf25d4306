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
        place(op.place),
        count(op.planes.voxels()) {}

  __device__ const IntensityChange& intensity() const { return intensities[job_index()]; }
  /// This job's plane of `all`, which is shaped like `data`.
  __device__ float* own(float* all) const { return all + job_index() * count; }

  float* data;
  const IntensityChange* intensities;
  Extent extent;
  Place place;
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
    const SampleGeometry geometry = from_start(geometries[sample], planes.place.start);
    const IntensityChange intensity = planes.intensity();
    const Half* crop = crops + sample * crop_room + job_index() % channels * voxels(geometry.crop);
    if (restores_zeros && intensity.keeps_zeros == 0) return;
    for_each_item(planes.count, [&](std::int64_t voxel) {
      const Extent at = position_of(voxel, planes.extent);
      const float value = resampled_value(crop, geometry, at);
      if constexpr (restores_zeros) {
        if (value == 0) planes.own(planes.data)[voxel] = 0;
      } else {
        planes.own(planes.data)[voxel] = with_noise_and_brightness(
            value, intensity, offset_of(planes.place.in_whole(at), planes.place.whole));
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
    const SampleGeometry geometry = from_start(geometries[job_index()], start);
    for_each_item(voxels(patch), [&](std::int64_t voxel) {
      labels[job_index() * voxels(patch) + voxel] =
          resampled_label(crops + job_index() * crop_room, geometry, position_of(voxel, patch));
    });
  }

  Label* labels;
  Extent patch;
  Extent start;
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
    const IntensityChange intensity = planes.intensity();
    const Extent& extent = planes.extent;
    for_each_item(planes.count, [&](std::int64_t voxel) {
      const Extent at = position_of(voxel, extent);
      const Cell cell{coarse_neighbours(intensity, planes.place, extent, 0, at[0]),
                      coarse_neighbours(intensity, planes.place, extent, 1, at[1]),
                      coarse_neighbours(intensity, planes.place, extent, 2, at[2])};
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

  double low = std::numeric_limits<double>::infinity();
  double negated_high = std::numeric_limits<double>::infinity();
  double sum = 0;
  double squares = 0;
};

struct CurveOperands : Planes {
  CurveOperands(const CurvedPlanes& op, const Memory& memory)
      : Planes(op, memory),
        curve(op.curve),
        statistics(memory.at<PlaneStatistics>(op.statistics)) {}

  __device__ float strength() const { return curve_strength(intensity(), curve); }

  IntensityCurve curve;
  PlaneStatistics* statistics;
};

struct TallyBlocks {
  __device__ void operator()() const {
    if (planes.strength() == 1) return;
    Tally tally;
    for_each_item(runs.elements(),
                  [&](std::int64_t i) { tally.add(planes.own(planes.data)[runs[i]]); });
    tally = tally.over_block();
    if (thread_index() == 0) tallies[job_index() * block_count() + block_index()] = tally;
  }

  CurveOperands planes;
  Runs runs;
  Tally* tallies;
};

/// One block for each plane.
struct WriteStatistics {
  __device__ void operator()() const {
    PlaneStatistics statistics{};
    if (planes.strength() != 1) {
      Tally tally;
      for_each_item(blocks,
                    [&](std::int64_t block) { tally.add(tallies[job_index() * blocks + block]); });
      tally = tally.over_block();
      statistics =
          statistics_from(static_cast<float>(tally.low), static_cast<float>(-tally.negated_high),
                          tally.sum, tally.squares, count);
    }
    if (thread_index() == 0) planes.statistics[job_index()] = statistics;
  }

  CurveOperands planes;
  const Tally* tallies;
  int blocks;
  double count;
};

struct BendPlanes {
  __device__ void operator()() const {
    const float strength = planes.strength();
    if (strength == 1) return;
    const PlaneStatistics statistics = planes.statistics[job_index()];
    float* values = planes.own(planes.data);
    for_each_item(planes.count, [&](std::int64_t voxel) {
      values[voxel] =
          along_curve(values[voxel], planes.curve, strength, statistics,
                      [](float base, float exponent) { return std::pow(base, exponent); });
    });
  }

  CurveOperands planes;
};

struct RestorePlanes {
  __device__ void operator()() const {
    if (planes.strength() == 1) return;
    const PlaneStatistics now = planes.statistics[job_index()];
    const PlaneStatistics original = before[job_index()];
    float* values = planes.own(planes.data);
    for_each_item(planes.count, [&](std::int64_t voxel) {
      values[voxel] = restored(values[voxel], now, original);
    });
  }

  CurveOperands planes;
  const PlaneStatistics* before;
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
    launch_on_planes(launcher, op.labels,
                     SampleLabels{memory.at<Label>(op.labels), op.labels.extent, op.start,
                                  memory.at<Label>(op.crops), op.crops.voxels(),
                                  memory.at<SampleGeometry>(op.geometries)});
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

Kernel make_kernel(const MeasurePlanes& op, const Launcher& launcher) {
  const Runs runs = op.runs_in_a_plane();
  const int blocks = blocks_per_plane(launcher, op.planes);
  WorkspaceLayout workspace;
  const auto tallies = workspace.reserve<Tally>(std::size_t{1} * op.planes.batch * blocks);
  return {
      workspace.bytes(), [=](const Memory& memory) {
        launch_on_planes(launcher, op.planes, TallyBlocks{{op, memory}, runs, tallies.in(memory)});
        launch(launcher, 1, op.planes.batch,
               WriteStatistics{
                   {op, memory}, tallies.in(memory), blocks, static_cast<double>(runs.elements())});
      }};
}

Kernel make_kernel(const ApplyCurve& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    launch_on_planes(launcher, op.planes, BendPlanes{{op, memory}});
  }};
}

Kernel make_kernel(const RestoreMoments& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    launch_on_planes(launcher, op.planes,
                     RestorePlanes{{op, memory}, memory.at<PlaneStatistics>(op.before)});
  }};
}

}  // namespace voxtrain::cuda
