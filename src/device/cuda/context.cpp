#include "context.hpp"

#include <atomic>

#include "voxtrain/base/error.hpp"

namespace voxtrain::cuda {
namespace {

cudaDeviceProp select_gpu(int ordinal) {
  VOXTRAIN_CUDA(cudaSetDevice, ordinal);
  cudaDeviceProp properties{};
  VOXTRAIN_CUDA(cudaGetDeviceProperties, &properties, ordinal);
  return properties;
}

}  // namespace

Context::Context(const CudaOptions& options, Collectives& ranks)
    : options_(options), ranks_(ranks), properties_(select_gpu(options.ordinal)) {
  *static_cast<StallClock*>(stall_clock_.get()) = {};
  if (ranks.size() > 1) connect();
}

void Context::wait_for(const Event& event) {
  poll(ranks_, options_.deadline_seconds, "the GPU's work", [&] {
    const cudaError_t status = cudaEventQuery(event.get());
    if (status != cudaErrorNotReady) check(status, "work on the GPU");
    if (communicator_) communicator_->is_idle();
    return status == cudaSuccess;
  });
}

void Context::synchronise() {
  VOXTRAIN_CUDA(cudaEventRecord, synchronised_.get(), compute());
  wait_for(synchronised_);
}

void Context::connect() {
  if (communicator_) return;
  communicator_ = std::make_unique<Communicator>(ranks_, options_.deadline_seconds);

  // Peers connect at the first sum, so this also keeps that delay out of the first step.
  const PinnedMemory on_host = allocate_pinned(sizeof(float));
  const DeviceMemory on_device = allocate_on_device(sizeof(float));
  float& value = *static_cast<float*>(on_host.get());
  value = static_cast<float>(ranks_.rank() % 64 + 1);
  VOXTRAIN_CUDA(cudaMemcpyAsync, on_device.get(), &value, sizeof value, cudaMemcpyHostToDevice,
                compute());
  start_sum(static_cast<float*>(on_device.get()), 1);
  follow(compute(), sums_.get(), handed_over_);
  VOXTRAIN_CUDA(cudaMemcpyAsync, &value, on_device.get(), sizeof value, cudaMemcpyDeviceToHost,
                compute());
  synchronise();
  int expected = 0;
  for (int rank = 0; rank < ranks_.size(); ++rank) expected += rank % 64 + 1;
  require(value == static_cast<float>(expected), "NCCL's first sum gave ", value, " for ", expected,
          "; check this node's GPUs and links");
}

void Context::start_sum(float* values, std::size_t count) {
  follow(sums_.get(), compute(), handed_over_);
  communicator_->sum(values, count, sums_.get());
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
