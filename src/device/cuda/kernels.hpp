// Our own kernels, as the host sees them.
#pragma once

#include <functional>

#include "runtime.hpp"
#include "voxtrain/graph/memory.hpp"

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

Kernel make_kernel(const AddBias& op, const Launcher& launcher);
Kernel make_kernel(const BiasGradient& op, const Launcher& launcher);
Kernel make_kernel(const NormAct& op, const Launcher& launcher);
Kernel make_kernel(const NormActGradient& op, const Launcher& launcher);
Kernel make_kernel(const ResidualGradient& op, const Launcher& launcher);
Kernel make_kernel(const Pool& op, const Launcher& launcher);
Kernel make_kernel(const PoolGradient& op, const Launcher& launcher);
Kernel make_kernel(const Concat& op, const Launcher& launcher);
Kernel make_kernel(const Split& op, const Launcher& launcher);
Kernel make_kernel(const SegmentationLoss& op, const Launcher& launcher);
Kernel make_kernel(const SegmentationLossGradient& op, const Launcher& launcher);
Kernel make_kernel(const RegionLoss& op, const Launcher& launcher);
Kernel make_kernel(const RegionLossGradient& op, const Launcher& launcher);
Kernel make_kernel(const Update& op, const Launcher& launcher);
Kernel make_kernel(const ResampleImage& op, const Launcher& launcher);
Kernel make_kernel(const ResampleLabels& op, const Launcher& launcher);
Kernel make_kernel(const Blur& op, const Launcher& launcher);
Kernel make_kernel(const LowResolution& op, const Launcher& launcher);
Kernel make_kernel(const Retone& op, const Launcher& launcher);
Kernel make_kernel(const Interleave& op, const Launcher& launcher);
Kernel make_kernel(const AccumulateWindow& op, const Launcher& launcher);

/// The part of an `Update` in which Muon steps the filters by their new velocities.
std::function<void(const Memory&)> filter_steps(const Update& op, const Launcher& launcher,
                                                WorkspaceLayout& workspace);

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

struct Values {
  std::byte* data;
  DType type;
  std::int64_t count;
};

void fill_random(const Launcher& launcher, const Values& values, std::uint64_t seed);

constexpr int sketch_size = 32768;

/// A sketch is up to that many sums, with random signs, that between them take in every value.
/// Returns how many there are.
int sketch_values(const Launcher& launcher, const Values& values, float* sketch);

// ---- Time that the compute stream stands still, by the GPU's own clock, so also inside a graph.

struct StallClock {
  std::int64_t started = 0;
  std::int64_t total_nanoseconds = 0;
};

/// `clock` is pinned host memory.
void mark_stall(const Launcher& launcher, StallClock* clock, bool is_end);

}  // namespace voxtrain::cuda
