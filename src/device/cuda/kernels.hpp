// Our own kernels, as the host sees them.
#pragma once

#include <functional>
#include <span>

#include "conv_problem.hpp"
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
Kernel make_kernel(const VoxelwiseOp& op, const Launcher& launcher);
Kernel make_kernel(const Regrid& op, const Launcher& launcher);
Kernel make_kernel(const RegridGradient& op, const Launcher& launcher);
Kernel make_kernel(const MaxPool& op, const Launcher& launcher);
Kernel make_kernel(const MaxPoolGradient& op, const Launcher& launcher);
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

/// The padding of the channels would fall inside cuDNN's groups.
Kernel grouped_convolution(const ConvProblem& problem, const Launcher& launcher);

Kernel head_softmax_loss(const HeadLoss& op, const Launcher& launcher);
Kernel head_region_loss(const HeadLoss& op, const Launcher& launcher);

class Blas;

/// Starts the sum of one float on the device over the ranks, and makes later work wait for it.
using SumOverRanks = std::function<void(float*)>;

/// All of rank `rank`'s part in an `Update` but Muon's steps.
Kernel update_but_for_filters(const Update& op, int rank, const Launcher& launcher,
                              const SumOverRanks& sum);
void convert(const Launcher& launcher, const float* from, Bf16* to, std::int64_t count);
void convert(const Launcher& launcher, const Bf16* from, float* to, std::int64_t count);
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

/// Where the weights lie in the filter of a `View`, whose type is bf16.
struct FilterView {
  /// Along x: tap t between the i-th voxel of a folded input and the j-th of a folded output is the
  /// unfolded tap `inputs t + i - stride j + shift`.
  struct Fold {
    int inputs = 1;
    int outputs = 1;
    int stride = 1;
    int shift = 0;
  };

  // Before folding.
  Extent kernel{};
  int outputs = 0;
  int inputs = 0;

  Fold fold;
  /// If so, its inputs are the true outputs, and its outputs the true inputs for each of `phases`.
  /// Its tap t is then the true one `first_tap + phase - phases t`.
  bool is_turned = false;
  Extent phases{1, 1, 1};
  Extent first_tap{};
};

void pack_filter(const Launcher& launcher, const FilterCopies& filter, const FilterView& view);
void add_packed_filter(const Launcher& launcher, const FilterCopies& filter,
                       const FilterView& view);

struct Placed {
  std::byte* data;
  Tensor form;

  [[nodiscard]] std::byte* sample(int index) const {
    return data + form.bytes() / form.batch * index;
  }
};

/// Keeps the first `pitch` channels of each voxel's one pack.
void unpad(const Launcher& launcher, const Placed& from, const Placed& to, int pitch);
/// Each voxel of `from` after its `margin` has a block of `phases` voxels of `to` as its channels.
void shuffle(const Launcher& launcher, const Placed& from, const Extent& phases,
             const Extent& margin, const Placed& to, bool accumulate);

/// A convolution of random operands.
struct Probe {
  struct Operand {
    std::byte* data;
    Tensor form;
    /// Of a voxel, that are its own: an activation's padding is, but a filter may be part of one.
    int lanes;

    [[nodiscard]] VOXTRAIN_PORTABLE std::int64_t elements() const {
      return form.batch * voxels(form.extent) * lanes;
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
  Extent dilation;
  Direction direction;
  bool accumulate;
};

/// The same values every time, for the result too.
void fill_random(const Launcher& launcher, const Probe& probe, bool only_result);

/// One element of a probe's result: what an engine left there, and a part of its sum in float64.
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
