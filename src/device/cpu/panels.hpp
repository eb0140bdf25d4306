// What our convolutions are made of: panels of sixteen channels, and products of matrices that are
// whole panels wide. `V` is the vector that `parallel_vectors` hands to its body.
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
constexpr int lanes =
    sizeof(V) / sizeof(float);  // NOLINT(bugprone-sizeof-expression): V may be float

template <class V>
V load(const float* from) {
  V vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Element, class V>
struct LanesOf {
  using Type [[gnu::vector_size(lanes<V> * sizeof(Element))]] = Element;
};

template <class V>
V load(const Bf16* from) {
  typename LanesOf<std::uint16_t, V>::Type halves;
  std::memcpy(&halves, from, sizeof halves);
  return same_bits<V>(__builtin_convertvector(halves, typename LanesOf<std::uint32_t, V>::Type)
                      << 16U);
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

/// A matrix whose panels may lie anywhere, at equal steps.
struct Matrix {
  float* values;
  std::int64_t row_step;
  std::int64_t panel_step = panel;

  [[nodiscard]] float* at(std::int64_t row, unsigned column) const {
    return values + row * row_step + column / panel * panel_step + column % panel;
  }
};

/// c (+)= a b, or aᵀ b. The columns are whole panels, and so is the depth unless a is transposed.
template <bool transposes_a>
struct Product {
  Matrix a;
  Matrix b;
  Matrix c;
  int rows;
  int columns;
  int depth;
  bool accumulate = false;

  template <class V>
  void run() const {
    // Twelve vectors of sums keep the multipliers busy, and fit AVX2's sixteen registers.
    int left = 0;
    for (; columns - left >= 2 * lanes<V>; left += 2 * lanes<V>) run_strip<V, 6, 2>(left);
    if constexpr (lanes<V> == panel) {
      if (left < columns) run_strip<V, 12, 1>(left);
    }
  }

 private:
  template <class V, int height, int width>
  void run_strip(int left) const {
    // Two rows are too few to overlap their sums, so the last eight are better cut in half.
    int top = 0;
    for (; rows - top >= height && rows - top != 8; top += height)
      run_block<V, height, width>(top, left);
    for (; rows - top >= 4; top += 4) run_block<V, 4, width>(top, left);
    for (; top < rows; ++top) run_block<V, 1, width>(top, left);
  }

  template <class V, int height, int width>
  void run_block(int top, int left) const {
    std::array<const float*, height> of_a;
    VOXTRAIN_UNROLL
    for (int row = 0; row < height; ++row)
      of_a[row] = transposes_a ? a.at(0, top + row) : a.at(top + row, 0);
    const float* of_b = b.at(0, left);
    const std::int64_t next_vector = lanes<V> == panel ? b.panel_step : lanes<V>;
    std::array<std::array<V, width>, height> sums{};
    const auto add_terms = [&](std::int64_t in_a) {
      VOXTRAIN_UNROLL
      for (int row = 0; row < height; ++row) {
        VOXTRAIN_UNROLL
        for (int part = 0; part < width; ++part)
          sums[row][part] += of_a[row][in_a] * load<V>(of_b + part * next_vector);
      }
      of_b += b.row_step;
    };
    if constexpr (transposes_a) {
      for (std::int64_t i = 0; i < depth; ++i) add_terms(i * a.row_step);
    } else {
      for (std::int64_t first = 0; first < depth / panel * a.panel_step; first += a.panel_step) {
        for (std::int64_t i = first; i < first + panel; ++i) add_terms(i);
      }
    }
    VOXTRAIN_UNROLL
    for (int row = 0; row < height; ++row) {
      VOXTRAIN_UNROLL
      for (int part = 0; part < width; ++part)
        store(c.at(top + row, left + part * lanes<V>), sums[row][part], accumulate);
    }
  }
};

}  // namespace voxtrain::cpu
