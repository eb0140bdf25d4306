// Grouped and depthwise convolutions, directly. Neighbouring threads take neighbouring channels.
#include "launch.cuh"
#include "voxtrain/graph/grid_maths.hpp"

namespace voxtrain::cuda {
namespace {

template <class T>
struct GroupedGrid {
  GroupedGrid(const Memory& memory, const Tensor& tensor, int groups)
      : values(memory.at<T>(tensor)),
        extent(tensor.extent),
        channels(tensor.channels),
        pitch(tensor.pitch),
        group_size(channels / groups) {}

  __device__ const T* at(std::int64_t sample, const Extent& position) const {
    return values + (sample * voxels(extent) + offset_of(position, extent)) * pitch;
  }

  T* values;
  Extent extent;
  int channels;
  int pitch;
  int group_size;
};

/// Fills the output, or going backward the input's gradient. The sample is the job.
template <class T>
struct ConvolveGroups {
  __device__ void operator()() const {
    const std::int64_t count = voxels(own.extent) * own.pitch;
    for_each_item(count, [&](std::int64_t item) {
      const auto channel = static_cast<int>(item % own.pitch);
      T& result = own.values[job_index() * count + item];
      const float sum =
          channel < own.channels ? sum_at(position_of(item / own.pitch, own.extent), channel) : 0;
      result = narrow<T>(accumulate ? widen(result) + sum : sum);
    });
  }

  __device__ float sum_at(const Extent& at, int channel) const {
    const auto taps = static_cast<int>(voxels(map.kernel));
    const int first = channel / own.group_size * other.group_size;
    const int tap_step = map.backward ? own.group_size : other.group_size;
    const int channel_step = map.backward ? taps * tap_step : 1;
    const float* weights = filter + (map.backward ? first * channel_step + channel % own.group_size
                                                  : channel * taps * tap_step);
    float sum = 0;
    Extent tap{};
    for (tap[0] = 0; tap[0] < map.kernel[0]; ++tap[0]) {
      for (tap[1] = 0; tap[1] < map.kernel[1]; ++tap[1]) {
        for (tap[2] = 0; tap[2] < map.kernel[2]; ++tap[2], weights += tap_step) {
          const Extent met = map.met(at, tap);
          if (!contains(other.extent, met)) continue;
          const T* values = other.at(job_index(), met) + first;
          for (int i = 0; i < other.group_size; ++i)
            sum += widen(values[i]) * weights[i * channel_step];
        }
      }
    }
    return sum;
  }

  TapMap map;
  GroupedGrid<T> own;
  GroupedGrid<T> other;
  const float* filter;
  bool accumulate;
};

/// A thread for each weight, and a job for each run of the output's rows along x.
template <class T>
struct CorrelateGroups {
  __device__ void operator()() const {
    const std::int64_t of_channel = voxels(map.kernel) * input.group_size;
    for_each_item(of_channel * output.channels, [&](std::int64_t item) {
      const auto channel = static_cast<int>(item % output.channels);
      const std::int64_t weight = item / output.channels;
      const Extent tap = position_of(weight / input.group_size, map.kernel);
      const std::int64_t source =
          channel / output.group_size * input.group_size + weight % input.group_size;
      float sum = 0;
      for (std::int64_t row = rows * job_index() / runs; row < rows * (job_index() + 1) / runs;
           ++row) {
        const std::int64_t sample = row * output.extent[2] / voxels(output.extent);
        for (Extent at = position_of(row * output.extent[2] % voxels(output.extent), output.extent);
             at[2] < output.extent[2]; ++at[2]) {
          if (const Extent met = map.met(at, tap); contains(input.extent, met))
            sum += widen(input.at(sample, met)[source]) * widen(output.at(sample, at)[channel]);
        }
      }
      sums[(job_index() * output.channels + channel) * of_channel + weight] = sum;
    });
  }

  TapMap map;
  GroupedGrid<T> input;
  GroupedGrid<T> output;
  std::int64_t rows;
  int runs;
  float* sums;
};

struct AddRuns {
  __device__ void operator()() const {
    for_each_item(count, [&](std::int64_t weight) {
      double total = 0;
      for (int run = 0; run < runs; ++run) total += sums[run * count + weight];
      gradient[weight] += static_cast<float>(total);
    });
  }

  const float* sums;
  int runs;
  std::int64_t count;
  float* gradient;
};

template <class T>
Kernel correlate_groups(const ConvProblem& op, const Launcher& launcher) {
  constexpr std::int64_t enough_threads = 1 << 20;
  const std::int64_t count = op.weights.elements();
  const std::int64_t rows = op.output.batch * op.output.voxels() / op.output.extent[2];
  const auto runs = static_cast<int>(
      std::min<std::int64_t>({divide_up(rows, 8), divide_up(enough_threads, count), 4096}));
  WorkspaceLayout workspace;
  const auto sums = workspace.reserve<float>(runs * count);
  return {workspace.bytes(), [=](const Memory& memory) {
            launch(launcher, static_cast<int>(divide_up(count, block_threads)), runs,
                   CorrelateGroups<T>{{op, false},
                                      {memory, op.input, op.groups},
                                      {memory, op.output, op.groups},
                                      rows,
                                      runs,
                                      sums.in(memory)});
            launch(launcher, blocks_for(launcher, count), 1,
                   AddRuns{sums.in(memory), runs, count, memory.at<float>(op.weights)});
          }};
}

template <class T>
Kernel convolve_groups(const ConvProblem& op, const Launcher& launcher) {
  if (op.direction == Direction::weight_gradient) return correlate_groups<T>(op, launcher);
  const bool backward = op.direction == Direction::data_gradient;
  const Tensor own = backward ? op.input : op.output;
  const Tensor other = backward ? op.output : op.input;
  return {.run = [=](const Memory& memory) {
    launch(launcher, blocks_for(launcher, own.voxels() * own.pitch, own.batch), own.batch,
           ConvolveGroups<T>{{op, backward},
                             {memory, own, op.groups},
                             {memory, other, op.groups},
                             memory.at<float>(op.weights),
                             op.accumulate});
  }};
}

}  // namespace

Kernel grouped_convolution(const ConvProblem& problem, const Launcher& launcher) {
  return problem.input.type == DType::bf16 ? convolve_groups<Bf16>(problem, launcher)
                                           : convolve_groups<float>(problem, launcher);
}

}  // namespace voxtrain::cuda
