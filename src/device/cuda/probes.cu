// Kernels that measure: operands and spot checks for trying engines, and the stall clock.
#include <cuda/std/chrono>

#include "launch.cuh"
#include "voxtrain/base/random.hpp"

namespace voxtrain::cuda {
namespace {

constexpr std::uint64_t result_seed = 3;

/// Both types hold it exactly where the activations are bf16.
__device__ float random_value(std::uint64_t seed, std::int64_t element, DType activations) {
  const float value = Random(seed).fork(element).uniform(-1, 1);
  return activations == DType::bf16 ? widen(narrow<Bf16>(value)) : value;
}

struct FillRandom {
  __device__ void operator()() const {
    for_each_item(operand.elements(), [&](std::int64_t element) {
      const std::int64_t lane = element % operand.lanes;
      const std::int64_t i = element / operand.lanes * operand.form.pitch + lane;
      const float value =
          lane < operand.form.channels ? random_value(seed, element, activations) : 0;
      if (operand.form.type == DType::bf16) {
        reinterpret_cast<Bf16*>(operand.data)[i] = narrow<Bf16>(value);
      } else {
        reinterpret_cast<float*>(operand.data)[i] = value;
      }
    });
  }

  Probe::Operand operand;
  DType activations;
  std::uint64_t seed;
};

/// A thread for each part of each spot. It goes by the definition, and shares nothing with any
/// engine.
struct WorkOutSpots {
  __device__ void operator()() const {
    for_each_item(counts.spots * counts.parts, [&](std::int64_t item) {
      const auto spot = static_cast<int>(item % counts.spots);
      const auto part = static_cast<int>(item / counts.spots);
      const Probe::Operand result = probe.result();
      std::int64_t element = Random(spot).below(result.elements());
      if (spot < 2) element = spot * (result.elements() - 1);
      const auto channel = static_cast<int>(element % result.lanes);
      const std::int64_t voxel = element / result.lanes;
      const std::int64_t entry = voxel / voxels(result.form.extent);
      const Extent at = position_of(voxel % voxels(result.form.extent), result.form.extent);

      double sum = 0;
      if (channel < result.form.channels) {
        sum = probe.direction == Direction::weight_gradient ? over_voxels(entry, at, channel, part)
                                                            : over_taps(entry, at, channel);
        if (probe.accumulate && part == 0)
          sum += random_value(result_seed, element, probe.input.form.type);
      }
      table[item] = {value(result, entry, at, channel), sum};
    });
  }

  __device__ double value(const Probe::Operand& operand, std::int64_t entry, const Extent& at,
                          int channel) const {
    const Tensor& form = operand.form;
    const std::int64_t i =
        (entry * voxels(form.extent) + offset_of(at, form.extent)) * form.pitch + channel;
    return form.type == DType::bf16 ? widen(reinterpret_cast<const Bf16*>(operand.data)[i])
                                    : reinterpret_cast<const float*>(operand.data)[i];
  }

  __device__ Extent input_under(const Extent& at, const Extent& tap) const {
    Extent source{};
    VOXTRAIN_UNROLL
    for (int axis = 0; axis < 3; ++axis)
      source[axis] =
          at[axis] * probe.stride[axis] + tap[axis] * probe.dilation[axis] - probe.padding[axis];
    return source;
  }

  __device__ double over_taps(std::int64_t sample, const Extent& at, int channel) const {
    double sum = 0;
    for (int index = 0; index < voxels(probe.filter.form.extent); ++index) {
      const Extent tap = position_of(index, probe.filter.form.extent);
      if (probe.direction == Direction::forward) {
        const Extent source = input_under(at, tap);
        for (int i = 0; i < probe.input.form.channels && contains(probe.input.form.extent, source);
             ++i)
          sum += value(probe.input, sample, source, i) * value(probe.filter, channel, tap, i);
        continue;
      }
      Extent target{};
      bool is_met = true;
      VOXTRAIN_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        const int distance = at[axis] + probe.padding[axis] - tap[axis] * probe.dilation[axis];
        target[axis] = distance / probe.stride[axis];
        is_met = is_met && distance % probe.stride[axis] == 0;
      }
      for (int i = 0;
           i < probe.output.form.channels && is_met && contains(probe.output.form.extent, target);
           ++i)
        sum += value(probe.output, sample, target, i) * value(probe.filter, i, tap, channel);
    }
    return sum;
  }

  __device__ double over_voxels(std::int64_t output, const Extent& tap, int input, int part) const {
    const std::int64_t in_sample = voxels(probe.output.form.extent);
    double sum = 0;
    for (std::int64_t voxel = part; voxel < probe.output.form.batch * in_sample;
         voxel += counts.parts) {
      const Extent at = position_of(voxel % in_sample, probe.output.form.extent);
      const Extent source = input_under(at, tap);
      if (!contains(probe.input.form.extent, source)) continue;
      sum += value(probe.input, voxel / in_sample, source, input) *
             value(probe.output, voxel / in_sample, at, static_cast<int>(output));
    }
    return sum;
  }

  Probe probe;
  SpotCounts counts;
  Spot* table;
};

struct MarkStall {
  __device__ void operator()() const {
    if (thread_index() != 0) return;
    namespace chrono = ::cuda::std::chrono;
    const std::int64_t now =
        chrono::duration_cast<chrono::nanoseconds>(chrono::system_clock::now().time_since_epoch())
            .count();
    if (is_end) clock->total_nanoseconds += now - clock->started;
    clock->started = now;
  }

  StallClock* clock;
  bool is_end;
};

}  // namespace

void fill_random(const Launcher& launcher, const Probe& probe, bool only_result) {
  for (std::uint64_t seed = 0;
       const Probe::Operand* operand : {&probe.input, &probe.filter, &probe.output}) {
    const bool is_result = operand == &probe.result();
    if (!is_result && only_result) continue;
    launch(launcher, blocks_for(launcher, operand->elements()), 1,
           FillRandom{*operand, probe.input.form.type, is_result ? result_seed : seed++});
  }
}

SpotCounts work_out_spots(const Launcher& launcher, const Probe& probe, Spot* table) {
  // An element of a weight gradient is a sum over the whole batch, so fewer of those are taken.
  const bool is_long = probe.direction == Direction::weight_gradient;
  const auto spots = static_cast<int>(
      std::clamp<std::int64_t>(probe.result().elements() / 128, 32, is_long ? 256 : 8192));
  const std::int64_t terms = is_long ? probe.output.elements() / probe.output.lanes : 1;
  const SpotCounts counts{spots, static_cast<int>(std::min<std::int64_t>(divide_up(terms, 1024),
                                                                         most_spot_parts / spots))};
  launch(launcher, divide_up(counts.spots * counts.parts, block_threads), 1,
         WorkOutSpots{probe, counts, table});
  return counts;
}

void mark_stall(const Launcher& launcher, StallClock* clock, bool is_end) {
  launch(launcher, 1, 1, MarkStall{clock, is_end});
}

}  // namespace voxtrain::cuda
