// A CUDA runtime, cuDNN's execution, cuBLAS and NCCL on the host, so that the unchanged sources of
// the CUDA device run without a GPU. It shows their logic and nothing of their speed; docs/gpu.md
// has more.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace voxtrain::harness {

/// The machine, and faults that tests put into it. A program under the harness takes `visible_gpus`
/// from HARNESS_GPUS and `nccl_fault` from HARNESS_NCCL_FAULT. With HARNESS_COUNTS_BYTES, each
/// communicator says at its end what its collectives sent.
struct Settings {
  std::string profile = "h100";  ///< of tests/device/cuda/profiles, for cuDNN to plan with
  int visible_gpus = 8;
  /// So few that even small tensors take threads through their loops several times.
  int multiprocessors = 1;
  bool drop_event_waits = false;
  bool drop_barriers = false;
  bool reverse_threads = false;
  /// The cuDNN engine that is the fastest, and gives wrong results.
  std::int64_t broken_engine = -1;
  /// Every engine leaves the last element of its result unwritten.
  bool engines_stop_short = false;
  /// Convolutions cut their operands to TF32.
  bool engines_use_tf32 = false;
  /// The more outputs a convolution has, the less time it takes.
  bool wide_engines_are_quick = false;
  bool counts_traffic = false;
  /// "error" or "hang", from the twentieth sum on.
  std::string nccl_fault;
};

Settings& settings();

/// Returns what the harness has caught, and forgets it. Until then, every wait for the GPU fails.
std::string take_violation();

/// Launches, and the kernels that cuDNN or NCCL would launch, since the start.
struct Counts {
  std::int64_t kernels = 0;
  std::int64_t graph_launches = 0;
  std::int64_t convolutions = 0;
  std::size_t largest_sum = 0;  ///< in floats
  /// Of the device memory that each kernel touched, in whole pages; only with `counts_traffic`.
  std::size_t traffic = 0;
};
Counts& counts();

// ---- Among the harness's own parts.

void violate(const std::string& what);
bool is_violated();

/// `work` runs when something waits for it, and no sooner.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
/// Runs all that is queued, on every stream.
void drain_streams();
/// The work that was last queued on a stream.
struct Task;
std::shared_ptr<Task> last_task_of(cudaStream_t stream);
/// Whether new work on `stream` could run at the same time as `task`.
bool may_overlap(cudaStream_t stream, const std::shared_ptr<Task>& task);
bool is_capturing();
void advance_clock(double seconds);
/// Makes all later work look unfinished for ever.
void hang();

/// Whether the range lies inside one allocation.
bool is_device_memory(const void* start, std::size_t bytes);
bool is_pinned_memory(const void* start, std::size_t bytes);

/// While one lives, device memory may be touched.
class DeviceAccess {
 public:
  DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess();
};

/// Does `work`, and counts its traffic if that is asked for.
void run_on_device(const std::function<void()>& work);

cudaError_t launch_grid(const cudaLaunchConfig_t& config, std::function<void()> thread);
void block_barrier();
/// The value that lane `source` of the warp passed; the caller's own if there is no such lane.
std::uint64_t warp_exchange(unsigned mask, std::uint64_t value, unsigned source);

/// An entry of a table of stand-ins, whose type is checked against the library's header.
#define STAND_IN(function, ours) \
  {#function, reinterpret_cast<void*>(static_cast<decltype(&(function))>(ours))}

/// Our stand-in for a function of a library, or `real` itself.
void* cudnn_symbol(const std::string& name, void* real, void* loaded);
void* cublas_symbol(const std::string& name, void* real);
void* nccl_symbol(const std::string& name, void* real);

}  // namespace voxtrain::harness
