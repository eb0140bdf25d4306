// Kernels that measure: operands and sketches for trying engines, and the stall clock.
#include <cuda/std/chrono>

#include "launch.cuh"
#include "voxtrain/base/random.hpp"

namespace voxtrain::cuda {
namespace {

struct FillRandom {
  __device__ void operator()() const {
    for_each_item(values.count, [&](std::int64_t i) {
      const float value = Random(seed).fork(i).uniform(-1, 1);
      if (values.type == DType::bf16) {
        reinterpret_cast<Bf16*>(values.data)[i] = narrow<Bf16>(value);
      } else {
        reinterpret_cast<float*>(values.data)[i] = value;
      }
    });
  }

  Values values;
  std::uint64_t seed;
};

/// A thread for each entry of the sketch.
struct Sketch {
  __device__ void operator()() const {
    float sum = 0;
    for_each_item(values.count, [&](std::int64_t i) {
      const float value = values.type == DType::bf16
                              ? widen(reinterpret_cast<const Bf16*>(values.data)[i])
                              : reinterpret_cast<const float*>(values.data)[i];
      sum += Random(i).chance(0.5F) ? value : -value;
    });
    sketch[block_index() * block_threads + thread_index()] = sum;
  }

  Values values;
  float* sketch;
};

struct MarkStall {
  __device__ void operator()() const {
    if (thread_index() != 0) return;
    namespace chrono = ::cuda::std::chrono;
    const std::int64_t now =
        chrono::duration_cast<chrono::nanoseconds>(chrono::system_clock::now().time_since_epoch())
            .count();
    if (is_end) clock->total_nanoseconds += now - clock->started;
    clock->started = now;
  }

  StallClock* clock;
  bool is_end;
};

}  // namespace

void fill_random(const Launcher& launcher, const Values& values, std::uint64_t seed) {
  launch(launcher, blocks_for(launcher, values.count), 1, FillRandom{values, seed});
}

int sketch_values(const Launcher& launcher, const Values& values, float* sketch) {
  const int blocks = std::min(blocks_for(launcher, values.count), sketch_size / block_threads);
  launch(launcher, blocks, 1, Sketch{values, sketch});
  return blocks * block_threads;
}

void mark_stall(const Launcher& launcher, StallClock* clock, bool is_end) {
  launch(launcher, 1, 1, MarkStall{clock, is_end});
}

}  // namespace voxtrain::cuda
