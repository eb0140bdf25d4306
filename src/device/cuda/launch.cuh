// A kernel is a struct of its arguments with a __device__ call operator, run by blocks of 256
// threads. No kernel uses atomics, so each repeats bit for bit.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels.hpp"

namespace voxtrain::cuda {

constexpr int warp_threads = 32;
constexpr int block_threads = 256;
constexpr int block_warps = block_threads / warp_threads;
constexpr unsigned whole_warp = 0xffffffffU;

template <class Body>
__global__ void __launch_bounds__(block_threads, 2) run_kernel(const Body body) {
  body();
}

/// Along x are the blocks that share a job, and along y the jobs: samples, planes or groups.
template <class Body>
void launch(const Launcher& launcher, int blocks, int jobs, const Body& body) {
  const cudaLaunchConfig_t config{
      .gridDim = dim3(blocks, jobs), .blockDim = dim3(block_threads), .stream = launcher.stream};
  VOXTRAIN_CUDA(cudaLaunchKernelEx, &config, run_kernel<Body>, body);
}

/// Blocks for each of `jobs` jobs of `items` items, of which a block takes `per_block` at a time.
/// Twelve to a multiprocessor make whole waves at any likely occupancy, even for a single job.
inline int blocks_for(const Launcher& launcher, std::int64_t items, int jobs = 1,
                      int per_block = block_threads) {
  return static_cast<int>(std::clamp<std::int64_t>(
      divide_up(items, per_block), 1, std::max(1, 12 * launcher.multiprocessors / jobs)));
}

__device__ inline int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ inline int block_index() { return static_cast<int>(blockIdx.x); }
__device__ inline int block_count() { return static_cast<int>(gridDim.x); }
__device__ inline int job_index() { return static_cast<int>(blockIdx.y); }

/// The job's threads share the calls of `body(item)`; neighbours take neighbouring items.
template <class Body>
__device__ void for_each_item(std::int64_t count, const Body& body) {
  const std::int64_t step = std::int64_t{block_count()} * block_threads;
  for (std::int64_t item = std::int64_t{block_index()} * block_threads + thread_index();
       item < count; item += step)
    body(item);
}

struct Sum {
  __device__ double operator()(double a, double b) const { return a + b; }
};

struct Least {
  __device__ double operator()(double a, double b) const { return a < b ? a : b; }
};

static __device__ inline double* warp_results() {
  __shared__ double results[block_warps];
  return results;
}

/// Combines a value from every thread of the block, and gives each the result.
template <class Combine = Sum>
__device__ double block_reduce(double value, Combine combine = {}) {
  VOXTRAIN_UNROLL
  for (int distance = warp_threads / 2; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(whole_warp, value, distance));
  double* results = warp_results();
  if (thread_index() % warp_threads == 0) results[thread_index() / warp_threads] = value;
  __syncthreads();
  value = results[0];
  VOXTRAIN_UNROLL
  for (int warp = 1; warp < block_warps; ++warp) value = combine(value, results[warp]);
  __syncthreads();  // before the next reduction overwrites them
  return value;
}

/// The block's total of `term(i)` over [0, count), for every thread.
template <class Term>
__device__ double block_total(int count, const Term& term) {
  double sum = 0;
  for (int i = thread_index(); i < count; i += block_threads) sum += term(i);
  return block_reduce(sum);
}

}  // namespace voxtrain::cuda
