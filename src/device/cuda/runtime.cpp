#include "runtime.hpp"

#include <algorithm>

#include "voxtrain/base/error.hpp"

namespace voxtrain::cuda {

void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) fail(call, " failed: ", cudaGetErrorString(status));
}

Stream make_stream(bool urgent) {
  int least = 0;
  int greatest = 0;
  VOXTRAIN_CUDA(cudaDeviceGetStreamPriorityRange, &least, &greatest);
  cudaStream_t stream = nullptr;
  VOXTRAIN_CUDA(cudaStreamCreateWithPriority, &stream, cudaStreamNonBlocking,
                urgent ? greatest : least);
  return Stream(stream);
}

Event make_event(bool timed) {
  cudaEvent_t event = nullptr;
  VOXTRAIN_CUDA(cudaEventCreateWithFlags, &event,
                timed ? cudaEventDefault : cudaEventDisableTiming);
  return Event(event);
}

DeviceMemory allocate_on_device(std::size_t bytes) {
  void* block = nullptr;
  const cudaError_t status = cudaMalloc(&block, std::max<std::size_t>(bytes, 1));
  require(status != cudaErrorMemoryAllocation, "the GPU has no room for ", show_bytes(bytes),
          "; check that no other process is using it");
  check(status, "cudaMalloc");
  return DeviceMemory(block);
}

PinnedMemory allocate_pinned(std::size_t bytes) {
  void* block = nullptr;
  const cudaError_t status =
      cudaHostAlloc(&block, std::max<std::size_t>(bytes, 1), cudaHostAllocDefault);
  require(status != cudaErrorMemoryAllocation, "cannot pin ", show_bytes(bytes),
          " of memory; give the job more, or lower --loader-threads");
  check(status, "cudaHostAlloc");
  return PinnedMemory(block);
}

void follow(cudaStream_t follower, cudaStream_t leader, const Event& event) {
  VOXTRAIN_CUDA(cudaEventRecord, event.get(), leader);
  VOXTRAIN_CUDA(cudaStreamWaitEvent, follower, event.get(), 0);
}

double seconds_between(const Event& start, const Event& end) {
  float milliseconds = 0;
  VOXTRAIN_CUDA(cudaEventElapsedTime, &milliseconds, start.get(), end.get());
  return milliseconds / 1e3;
}

}  // namespace voxtrain::cuda
