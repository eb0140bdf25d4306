// Threads and vectors for the kernels. A loop's body is plain C++; it is compiled once for each
// instruction set, and the widest that the processor has is chosen at run time.
#pragma once

#include <algorithm>
#include <cstdint>

#include "voxtrain/graph/tensor.hpp"
#include "voxtrain/threads/threads.hpp"

/// Promises that the next loop's iterations do not depend on each other.
#ifdef __clang__
#define VOXTRAIN_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define VOXTRAIN_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace voxtrain::cpu {

enum class Vectors : std::uint8_t { baseline, avx2, avx512 };

using Floats8 [[gnu::vector_size(8 * sizeof(float))]] = float;
using Floats16 [[gnu::vector_size(16 * sizeof(float))]] = float;

/// The widest that the processor has, within the limit that ONEDNN_MAX_CPU_ISA sets.
Vectors widest_vectors();

template <class V, class Body>
void run_tasks(const Body& body, std::int64_t first, std::int64_t last) {
  for (std::int64_t task = first; task < last; ++task) body(task, V{});
}

// `flatten` inlines the whole body, which then takes on the function's instruction set.
#ifdef __x86_64__
#define VOXTRAIN_FOR(instructions) [[gnu::target(instructions), gnu::flatten]]
#else
#define VOXTRAIN_FOR(instructions)
#endif

template <class Body>
VOXTRAIN_FOR("avx2,fma")
void with_avx2(const Body& body, std::int64_t first, std::int64_t last) {
  run_tasks<Floats8>(body, first, last);
}

template <class Body>
VOXTRAIN_FOR("avx2,fma,avx512f,avx512bw,avx512vl,avx512dq")
void with_avx512(const Body& body, std::int64_t first, std::int64_t last) {
  run_tasks<Floats16>(body, first, last);
}

/// Calls `body(task, vector)` for each task in [0, count); the second argument only has the type of
/// the widest vector of floats. Sums are kept per task and added up in order afterwards, so results
/// do not depend on the number of threads. It needs AVX2 or wider.
template <class Body>
void parallel_vectors(std::int64_t count, const Body& body) {
  const auto run = widest_vectors() == Vectors::avx512 ? with_avx512<Body> : with_avx2<Body>;
  share_out(count, [&](std::int64_t first, std::int64_t last) { run(body, first, last); });
}

/// The same on any processor, for a `body(task)` that leaves its vectors to the compiler.
template <class Body>
void parallel_for(std::int64_t count, const Body& body) {
  const auto plain = [&body](std::int64_t task, auto /*vector*/) { body(task); };
  if (widest_vectors() != Vectors::baseline) return parallel_vectors(count, plain);
  share_out(count,
            [&](std::int64_t first, std::int64_t last) { run_tasks<float>(plain, first, last); });
}

/// Calls `body(first, last)` on blocks that cover [0, count).
template <class Body>
void parallel_blocks(std::int64_t count, std::int64_t block, const Body& body) {
  parallel_for(divide_up(count, block),
               [&](std::int64_t task) { body(task * block, std::min(count, (task + 1) * block)); });
}

/// Calls `body(first, count)` for each stretch of the elements [first, last) that lies in one run.
template <class Body>
void for_each_run(const Runs& runs, std::int64_t first, std::int64_t last, const Body& body) {
  while (first < last) {
    const std::int64_t count = std::min(last - first, runs.length - first % runs.length);
    body(first, count);
    first += count;
  }
}

/// Large tasks, each with scratch that no other is using, so that their data stay with one core.
class Pieces {
 public:
  explicit Pieces(int count) : count_(count), slots_(std::min(count, thread_count())) {}

  /// How many copies of the scratch there must be.
  [[nodiscard]] int slots() const { return slots_; }

  /// Calls `body(piece, slot)`.
  void run(const std::function<void(int, int)>& body) const {
    share_out(count_, [&](std::int64_t first, std::int64_t last) {
      for (auto piece = static_cast<int>(first); piece < last; ++piece)
        body(piece, slots_ == count_ ? piece : thread_index());
    });
  }

 private:
  int count_;
  int slots_;
};

/// Moves `at` on in memory order. False if it has come round to the start.
inline bool advance(Extent& at, const Extent& extent) {
  for (int axis = 2; axis >= 0; at[axis--] = 0) {
    if (++at[axis] < extent[axis]) return true;
  }
  return false;
}

/// Elements in a task: enough to repay starting it, few enough to sum in fp32.
constexpr std::int64_t block_elements = 16384;

/// Calls `body(z, y, offset)` for each row along x.
template <class Body>
void parallel_rows(const Extent& extent, const Body& body) {
  parallel_blocks(std::int64_t{extent[0]} * extent[1], divide_up(2048, extent[2]),
                  [&](std::int64_t first, std::int64_t last) {
                    for (std::int64_t row = first; row < last; ++row)
                      body(static_cast<int>(row / extent[1]), static_cast<int>(row % extent[1]),
                           row * extent[2]);
                  });
}

}  // namespace voxtrain::cpu
