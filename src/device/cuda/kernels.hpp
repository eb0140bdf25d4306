// Our own kernels, as the host sees them.
#pragma once

#include <functional>
#include <span>

#include "runtime.hpp"
#include "voxtrain/graph/memory.hpp"
#include "voxtrain/graph/muon.hpp"

namespace voxtrain::cuda {

/// A thread loads this many channels at once.
constexpr int pack_channels = gpu_channel_multiple;

struct Launcher {
  cudaStream_t stream = nullptr;
  int multiprocessors = 1;
};

/// An operation, ready to be queued once it is given memory.
struct Kernel {
  std::size_t workspace_bytes = 0;
  std::function<void(const Memory&)> run;
  /// If there is one, it is called once before any run, and may overwrite the operation's tensors.
  std::function<void(const Memory&)> prepare;
};

/// One after another, in the same workspace.
inline Kernel in_turn(const std::vector<Kernel>& kernels) {
  return {std::ranges::max(kernels, {}, &Kernel::workspace_bytes).workspace_bytes,
          [kernels](const Memory& memory) {
            for (const Kernel& kernel : kernels) kernel.run(memory);
          },
          [kernels](const Memory& memory) {
            for (const Kernel& kernel : kernels) {
              if (kernel.prepare) kernel.prepare(memory);
            }
          }};
}

Kernel make_kernel(const AddBias& op, const Launcher& launcher);
Kernel make_kernel(const BiasGradient& op, const Launcher& launcher);
Kernel make_kernel(const NormMoments& op, const Launcher& launcher);
Kernel make_kernel(const NormAct& op, const Launcher& launcher);
Kernel make_kernel(const NormGradientMeans& op, const Launcher& launcher);
Kernel make_kernel(const NormActGradient& op, const Launcher& launcher);
Kernel make_kernel(const ResidualGradient& op, const Launcher& launcher);
Kernel make_kernel(const Pool& op, const Launcher& launcher);
Kernel make_kernel(const PoolGradient& op, const Launcher& launcher);
Kernel make_kernel(const SegmentationLoss& op, const Launcher& launcher);
Kernel make_kernel(const SegmentationLossGradient& op, const Launcher& launcher);
Kernel make_kernel(const AddLoss& op, const Launcher& launcher);
Kernel make_kernel(const PollErrors& op, const Launcher& launcher);
Kernel make_kernel(const FindThresholds& op, const Launcher& launcher);
Kernel make_kernel(const RegionLoss& op, const Launcher& launcher);
Kernel make_kernel(const RegionLossGradient& op, const Launcher& launcher);
Kernel make_kernel(const AnswerLoss& op, const Launcher& launcher);
Kernel make_kernel(const AnswerLossGradient& op, const Launcher& launcher);
Kernel make_kernel(const HeadLoss& op, const Launcher& launcher);
Kernel make_kernel(const HeadLossGradient& op, const Launcher& launcher);
Kernel make_kernel(const ResampleImage& op, const Launcher& launcher);
Kernel make_kernel(const RestoreZeros& op, const Launcher& launcher);
Kernel make_kernel(const ResampleLabels& op, const Launcher& launcher);
Kernel make_kernel(const Blur& op, const Launcher& launcher);
Kernel make_kernel(const LowResolution& op, const Launcher& launcher);
Kernel make_kernel(const MeasurePlanes& op, const Launcher& launcher);
Kernel make_kernel(const ApplyCurve& op, const Launcher& launcher);
Kernel make_kernel(const RestoreMoments& op, const Launcher& launcher);
Kernel make_kernel(const Interleave& op, const Launcher& launcher);
Kernel make_kernel(const HideBlocks& op, const Launcher& launcher);
Kernel make_kernel(const AccumulateWindow& op, const Launcher& launcher);
Kernel make_kernel(const CopySlices& op, const Launcher& launcher);
Kernel make_kernel(const Clear& op, const Launcher& launcher);
Kernel make_kernel(const Merge& op, const Launcher& launcher);

Kernel head_softmax_loss(const HeadLoss& op, const Launcher& launcher);
Kernel head_region_loss(const HeadLoss& op, const Launcher& launcher);

class Blas;

/// All of an `Update` but Muon's steps.
Kernel update_but_for_filters(const Update& op, const Launcher& launcher);
/// Muon's steps of some filters, by their new velocities.
Kernel filter_steps(const Update& op, std::span<const muon::Segment> filters,
                    const Launcher& launcher, Blas& blas);

// ---- Around cuDNN's convolutions.

/// A filter's fp32 master, and the rounded and padded copy that cuDNN reads or writes.
struct FilterCopies {
  float* master;
  Tensor master_form;
  std::byte* packed;
  Tensor packed_form;
};

void pack_filter(const Launcher& launcher, const FilterCopies& filter);
void add_packed_filter(const Launcher& launcher, const FilterCopies& filter);

enum class Direction : std::uint8_t { forward, data_gradient, weight_gradient };

/// One call to cuDNN, on random operands. Their padding counts as channels.
struct Probe {
  struct Operand {
    std::byte* data;
    int batch;
    Extent extent;
    int channels;

    [[nodiscard]] VOXTRAIN_PORTABLE std::int64_t elements() const {
      return batch * voxels(extent) * channels;
    }
  };

  [[nodiscard]] VOXTRAIN_PORTABLE const Operand& result() const {
    if (direction == Direction::forward) return output;
    return direction == Direction::data_gradient ? input : filter;
  }

  Operand input;
  Operand filter;
  Operand output;
  Extent stride;
  Extent padding;
  DType type;
  Direction direction;
  bool accumulate;
};

/// The same values every time, for the result too.
void fill_random(const Launcher& launcher, const Probe& probe, bool only_result);

/// One element of a probe's result: what cuDNN left there, and a part of its sum in float64.
struct Spot {
  double found;
  double expected;
};

struct SpotCounts {
  int spots;
  int parts;
};

constexpr int most_spot_parts = 65536;

/// Fills `table` as [part][spot], with the first and last elements and others drawn at random.
SpotCounts work_out_spots(const Launcher& launcher, const Probe& probe, Spot* table);

// ---- Time that the compute stream stands still, by the GPU's own clock, so also inside a graph.

struct StallClock {
  std::int64_t started = 0;
  std::int64_t total_nanoseconds = 0;
};

/// `clock` is pinned host memory.
void mark_stall(const Launcher& launcher, StallClock* clock, bool is_end);

}  // namespace voxtrain::cuda
