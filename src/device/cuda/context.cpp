#include "context.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "voxtrain/base/error.hpp"

namespace voxtrain::cuda {
namespace {

cudaDeviceProp select_gpu(int ordinal) {
  VOXTRAIN_CUDA(cudaSetDevice, ordinal);
  cudaDeviceProp properties{};
  VOXTRAIN_CUDA(cudaGetDeviceProperties, &properties, ordinal);
  return properties;
}

/// NCCL refuses two ranks with one GPU and one host's name. NVIDIA does not support this way round.
void pose_as_a_machine(int rank) {
  require(setenv("NCCL_HOSTID", concat("voxtrain-rank-", rank).c_str(), 1) == 0 &&
              setenv("NCCL_SOCKET_IFNAME", "lo", 1) == 0 && setenv("NCCL_IB_DISABLE", "1", 1) == 0,
          "setenv failed");
}

}  // namespace

Context::Context(const CudaOptions& options, Mesh& ranks)
    : options_(options), ranks_(ranks), properties_(select_gpu(options.ordinal)) {
  *static_cast<StallClock*>(stall_clock_.get()) = {};
  if (ranks.size() > 1) connect();
}

void Context::wait_for(const Event& event) {
  poll(ranks_, options_.deadline_seconds, "the GPU's work", [&] {
    const cudaError_t status = cudaEventQuery(event.get());
    if (status != cudaErrorNotReady) check(status, "work on the GPU");
    for (const auto& [axis, communicator] : communicators_) communicator.is_idle();
    return status == cudaSuccess;
  });
}

void Context::synchronise() {
  VOXTRAIN_CUDA(cudaEventRecord, synchronised_.get(), compute());
  wait_for(synchronised_);
}

void Context::connect(Mesh::Axis axis) {
  if (communicators_.contains(axis)) return;
  if (options_.shares_gpu) pose_as_a_machine(ranks_.rank());
  communicators_.try_emplace(axis, ranks_, axis, options_.deadline_seconds);
  warm_up(axis);
}

// NCCL picks an algorithm by size, and connects each at its first use, which may take hundreds of
// MiB. That must be over before free memory is measured.
void Context::warm_up(Mesh::Axis axis) {
  const RankGroup& group = ranks_.group(axis);
  constexpr std::size_t most = bucket_bytes / sizeof(float);
  const PinnedMemory on_host = allocate_pinned(bucket_bytes);
  const DeviceMemory on_device = allocate_on_device(bucket_bytes);
  auto* values = static_cast<float*>(on_device.get());
  const auto expect = [&](std::size_t count, int expected, const auto& start) {
    const std::span terms(static_cast<float*>(on_host.get()), count);
    std::ranges::fill(terms, static_cast<float>(group.rank() % 64 + 1));
    VOXTRAIN_CUDA(cudaMemcpyAsync, values, terms.data(), terms.size_bytes(), cudaMemcpyHostToDevice,
                  compute());
    start();
    follow(compute(), sums_.get(), handed_over_);
    VOXTRAIN_CUDA(cudaMemcpyAsync, terms.data(), values, terms.size_bytes(), cudaMemcpyDeviceToHost,
                  compute());
    synchronise();
    const auto wrong = std::ranges::find_if(
        terms, [&](float value) { return value != static_cast<float>(expected); });
    if (wrong != terms.end())
      fail("NCCL's first exchange of ", show_bytes(terms.size_bytes()), " gave ", *wrong, " for ",
           expected, "; check this node's GPUs and links");
  };

  int total = 0;
  for (int rank = 0; rank < group.size(); ++rank) total += rank % 64 + 1;
  for (const std::size_t count : {most, most / 4, most / 16, most / 256, std::size_t{1}})
    expect(count, total, [&] { start_sum(values, count, axis); });
  if (axis == Mesh::Axis::all)
    expect(most, 1, [&] { start_broadcasts(std::array{OwnedValues{values, most, 0}}); });
}

void Context::start_sum(float* values, std::size_t count, Mesh::Axis axis) {
  follow(sums_.get(), compute(), handed_over_);
  communicators_.at(axis).sum(values, count, sums_.get());
}

void Context::start_broadcasts(std::span<const OwnedValues> arrays) {
  follow(sums_.get(), compute(), handed_over_);
  communicators_.at(Mesh::Axis::all).broadcast(arrays, sums_.get());
}

void Context::join_sums() {
  auto* clock = static_cast<StallClock*>(stall_clock_.get());
  mark_stall(launcher(), clock, false);
  follow(compute(), sums_.get(), handed_over_);
  mark_stall(launcher(), clock, true);
}

double Context::exposed_seconds() const {
  return 1e-9 * static_cast<double>(
                    std::atomic_ref(static_cast<StallClock*>(stall_clock_.get())->total_nanoseconds)
                        .load());
}

void Context::reserve_landing(std::size_t bytes) {
  if (bytes <= landing_bytes_) return;
  synchronise();
  landing_ = {};
  landing_ = allocate_on_device(bytes);
  landing_bytes_ = bytes;
}

void Context::upload_early(const std::byte* pinned, std::span<const Staging::Piece> pieces,
                           const Event& copied) {
  auto* landing = static_cast<std::byte*>(landing_.get());
  VOXTRAIN_CUDA(cudaStreamWaitEvent, copies_.get(), landing_emptied_.get(), 0);
  for (const auto& [offset, bytes, on_device] : pieces) {
    VOXTRAIN_CUDA(cudaMemcpyAsync, landing + offset, pinned + offset, bytes, cudaMemcpyHostToDevice,
                  copies_.get());
  }
  follow(compute(), copies_.get(), copied);
  for (const auto& [offset, bytes, on_device] : pieces) {
    VOXTRAIN_CUDA(cudaMemcpyAsync, on_device, landing + offset, bytes, cudaMemcpyDeviceToDevice,
                  compute());
  }
  VOXTRAIN_CUDA(cudaEventRecord, landing_emptied_.get(), compute());
}

}  // namespace voxtrain::cuda
