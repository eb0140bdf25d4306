// The CUDA runtime, checked and owned.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <exception>

#include "voxtrain/base/handle.hpp"

namespace voxtrain::cuda {

void check(cudaError_t status, const char* call);
#define VOXTRAIN_CUDA(function, ...) ::voxtrain::cuda::check(function(__VA_ARGS__), #function)

/// Releasing can wait for the GPU. After a failure, that may be stuck in a sum with a dead rank,
/// and the process is about to end anyway.
template <class Raw, auto release>
void release_unless_failing(Raw raw) {
  if (std::uncaught_exceptions() == 0) static_cast<void>(release(raw));
}

template <class Raw, auto release>
using Owned = Handle<Raw, release_unless_failing<Raw, release>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using DeviceMemory = Owned<void*, cudaFree>;
using PinnedMemory = Owned<void*, cudaFreeHost>;

Stream make_stream(bool urgent = false);
Event make_event(bool timed = false);
DeviceMemory allocate_on_device(std::size_t bytes);
PinnedMemory allocate_pinned(std::size_t bytes);

/// Work queued on `follower` from now on waits for all that is now queued on `leader`.
void follow(cudaStream_t follower, cudaStream_t leader, const Event& event);

/// Both events must have happened.
double seconds_between(const Event& start, const Event& end);

}  // namespace voxtrain::cuda
