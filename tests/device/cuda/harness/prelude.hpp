// Included before each .cu file, so that the host compiler can build it.
#pragma once

#include <cuda_runtime.h>

#include <cstring>

#include "harness.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): CUDA's names

#undef __shared__
#undef __launch_bounds__
// One block runs at a time. Shared memory has a section of its own, which is poisoned for each.
#define __shared__ alignas(16) static __attribute__((section("harness_shared")))
#define __launch_bounds__(...)
#define cudaLaunchKernelEx ::voxtrain::harness::launch_kernel

extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 gridDim;

namespace voxtrain::harness {

/// The argument is copied now, as a real launch or capture copies it.
template <class Argument>
cudaError_t launch_kernel(const cudaLaunchConfig_t* config, void (*kernel)(Argument),
                          const Argument& argument) {
  static_assert(std::is_trivially_copyable_v<Argument> && sizeof(Argument) <= 4096);
  return launch_grid(*config, [kernel, argument] { kernel(argument); });
}

template <class Value>
Value shuffle(unsigned mask, Value value, unsigned source) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = warp_exchange(mask, bits, source);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace voxtrain::harness

inline void __syncthreads() { voxtrain::harness::block_barrier(); }

template <class Value>
Value __shfl_xor_sync(unsigned mask, Value value, unsigned lanes) {
  return voxtrain::harness::shuffle(mask, value, (threadIdx.x % 32) ^ lanes);
}

template <class Value>
Value __shfl_down_sync(unsigned mask, Value value, unsigned distance) {
  return voxtrain::harness::shuffle(mask, value, threadIdx.x % 32 + distance);
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
