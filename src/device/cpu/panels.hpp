// What our convolutions are made of: panels of sixteen channels, and products of matrices that are
// one panel wide. `V` is the vector that `parallel_vectors` hands to its body.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "voxtrain/base/extent.hpp"
#include "voxtrain/base/floats.hpp"

namespace voxtrain::cpu {

/// Floats in a cache line.
constexpr int panel = 16;

/// Room for `floats` in an odd number of cache lines. Arrays that far apart do not contend for a
/// few of the cache's sets.
constexpr std::int64_t odd_lines(std::int64_t floats) { return round_up(floats, panel) | panel; }

template <class V>
constexpr int lanes = sizeof(V) / sizeof(float);

template <class V>
V load(const float* from) {
  V vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class V>
V load(const Bf16* from) {
  std::array<float, lanes<V>> values;
#pragma omp simd
  for (int lane = 0; lane < lanes<V>; ++lane) values[lane] = widen(from[lane]);
  return load<V>(values.data());
}

template <class V>
void store(float* to, const V& vector) {
  std::memcpy(to, &vector, sizeof vector);
}

template <class V>
void store(Bf16* to, const V& vector) {
  std::array<float, lanes<V>> values;
  store(values.data(), vector);
#pragma omp simd
  for (int lane = 0; lane < lanes<V>; ++lane) to[lane] = narrow<Bf16>(values[lane]);
}

template <class T, class V>
void store(T* to, const V& vector, bool accumulate) {
  store(to, accumulate ? vector + load<V>(to) : vector);
}

template <class T>
struct Matrix {
  T* values;
  std::int64_t row_step;
  std::int64_t column_step = 1;

  [[nodiscard]] T* at(std::int64_t row, std::int64_t column) const {
    return values + row * row_step + column * column_step;
  }
};

/// The `rows` of a product from `top` on, summed in registers.
template <class V, int rows>
void multiply_block(Matrix<const float> a, Matrix<const float> b, Matrix<float> c, int top,
                    int depth, bool accumulate) {
  constexpr int parts = panel / lanes<V>;
  std::array<std::array<V, parts>, rows> sums{};
  for (int i = 0; i < depth; ++i) {
    VOXTRAIN_UNROLL
    for (int row = 0; row < rows; ++row) {
      VOXTRAIN_UNROLL
      for (int part = 0; part < parts; ++part)
        sums[row][part] += *a.at(top + row, i) * load<V>(b.at(i, part * lanes<V>));
    }
  }
  VOXTRAIN_UNROLL
  for (int row = 0; row < rows; ++row) {
    VOXTRAIN_UNROLL
    for (int part = 0; part < parts; ++part)
      store(c.at(top + row, part * lanes<V>), sums[row][part], accumulate);
  }
}

/// c (+)= a b, where b and c are a panel wide.
template <class V>
void multiply(Matrix<const float> a, Matrix<const float> b, Matrix<float> c, int rows, int depth,
              bool accumulate) {
  // Six rows fill twelve of AVX2's sixteen registers. Two cannot keep the multipliers busy, so the
  // last eight are better cut in half.
  int top = 0;
  for (; rows - top >= 6 && rows - top != 8; top += 6)
    multiply_block<V, 6>(a, b, c, top, depth, accumulate);
  for (; rows - top >= 4; top += 4) multiply_block<V, 4>(a, b, c, top, depth, accumulate);
  for (; top < rows; ++top) multiply_block<V, 1>(a, b, c, top, depth, accumulate);
}

}  // namespace voxtrain::cpu
