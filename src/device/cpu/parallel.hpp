// Threads and vectors for the kernels. A loop's body is plain C++; it is compiled once for each
// instruction set, and the widest that the processor has is chosen at run time.
#pragma once

#include <algorithm>
#include <cstdint>

#include "voxtrain/base/extent.hpp"

/// Promises that the next loop's iterations do not depend on each other.
#ifdef __clang__
#define VOXTRAIN_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define VOXTRAIN_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace voxtrain::cpu {

enum class Vectors : std::uint8_t { baseline, avx2, avx512 };

using Floats4 [[gnu::vector_size(4 * sizeof(float))]] = float;
using Floats8 [[gnu::vector_size(8 * sizeof(float))]] = float;
using Floats16 [[gnu::vector_size(16 * sizeof(float))]] = float;

#ifdef __x86_64__

inline Vectors widest_vectors() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Vectors::baseline;
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq");
  return avx512 ? Vectors::avx512 : Vectors::avx2;
}

// `flatten` inlines the whole body here, where it takes on the function's instruction set.
template <class Body>
[[gnu::target("avx2,fma"), gnu::flatten]] void with_avx2(const Body& body, std::int64_t task) {
  body(task, Floats8{});
}

template <class Body>
[[gnu::target("avx2,fma,avx512f,avx512bw,avx512vl,avx512dq"), gnu::flatten]] void with_avx512(
    const Body& body, std::int64_t task) {
  body(task, Floats16{});
}

template <class Body>
void with_vectors(Vectors vectors, const Body& body, std::int64_t task) {
  switch (vectors) {
    case Vectors::avx512:
      return with_avx512(body, task);
    case Vectors::avx2:
      return with_avx2(body, task);
    case Vectors::baseline:
      return body(task, Floats4{});
  }
}

#else

inline Vectors widest_vectors() { return Vectors::baseline; }

template <class Body>
void with_vectors(Vectors /*vectors*/, const Body& body, std::int64_t task) {
  body(task, Floats4{});
}

#endif

/// Calls `body(task, vector)` for each task in [0, count); the second argument only has the type of
/// the widest vector of floats. Sums are kept per task and added up in order afterwards, so results
/// do not depend on the number of threads.
template <class Body>
void parallel_vectors(std::int64_t count, const Body& body) {
  const Vectors vectors = widest_vectors();
#pragma omp parallel for schedule(static) if (count > 1)
  for (std::int64_t task = 0; task < count; ++task) with_vectors(vectors, body, task);
}

/// The same for a `body(task)` that leaves its vectors to the compiler.
template <class Body>
void parallel_for(std::int64_t count, const Body& body) {
  parallel_vectors(count, [&body](std::int64_t task, auto /*vector*/) { body(task); });
}

/// Calls `body(first, last)` on blocks that cover [0, count).
template <class Body>
void parallel_blocks(std::int64_t count, std::int64_t block, const Body& body) {
  parallel_for(divide_up(count, block),
               [&](std::int64_t task) { body(task * block, std::min(count, (task + 1) * block)); });
}

/// Elements in a task: enough to repay starting it, few enough to sum in fp32.
constexpr std::int64_t block_elements = 16384;

}  // namespace voxtrain::cpu
