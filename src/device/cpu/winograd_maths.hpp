// The one-dimensional transforms of F(4, 3), y = Aᵀ[(G g) ⊙ (Bᵀ d)] (Lavin and Gray, 2016), and the
// matrix product between them, on vectors of eight channels.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "voxtrain/base/floats.hpp"

namespace voxtrain::cpu::winograd {

constexpr int lanes = 8;
using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;

template <std::size_t count>
using Line = std::array<Vector, count>;

inline Vector load(const float* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

inline Vector load(const Bf16* from) {
  std::array<float, lanes> values;
#pragma omp simd
  for (int lane = 0; lane < lanes; ++lane) values[lane] = widen(from[lane]);
  return load(values.data());
}

inline void store(float* to, const Vector& vector) { std::memcpy(to, &vector, sizeof vector); }

inline void store(Bf16* to, const Vector& vector) {
  std::array<float, lanes> values;
  store(values.data(), vector);
#pragma omp simd
  for (int lane = 0; lane < lanes; ++lane) to[lane] = narrow<Bf16>(values[lane]);
}

/// Bᵀ
inline Line<6> spread_input(const Line<6>& d) {
  const Vector a = d[4] - 4 * d[2];
  const Vector b = d[3] - 4 * d[1];
  const Vector c = d[4] - d[2];
  const Vector e = 2 * (d[3] - d[1]);
  return {4 * d[0] - 5 * d[2] + d[4], a + b, a - b, c + e, c - e, 4 * d[1] - 5 * d[3] + d[5]};
}

/// G
inline Line<6> spread_filter(const Line<3>& g) {
  const Vector a = (g[0] + g[2]) * (-1.0F / 6);
  const Vector b = g[1] * (-1.0F / 6);
  const Vector c = g[0] * (1.0F / 24) + g[2] * (1.0F / 6);
  const Vector e = g[1] * (1.0F / 12);
  return {g[0] * 0.25F, a + b, a - b, c + e, c - e, g[2]};
}

/// Gᵀ
inline Line<3> gather_filter(const Line<6>& u) {
  const Vector near = (u[1] + u[2]) * (-1.0F / 6);
  const Vector far = u[3] + u[4];
  return {u[0] * 0.25F + near + far * (1.0F / 24),
          (u[2] - u[1]) * (1.0F / 6) + (u[3] - u[4]) * (1.0F / 12), near + far * (1.0F / 6) + u[5]};
}

/// A
inline Line<6> spread_output(const Line<4>& y) {
  const Vector a = y[0] + y[2];
  const Vector b = y[1] + y[3];
  const Vector c = y[0] + 4 * y[2];
  const Vector e = 2 * y[1] + 8 * y[3];
  return {y[0], a + b, a - b, c + e, c - e, y[3]};
}

/// Aᵀ
inline Line<4> gather_output(const Line<6>& m) {
  const Vector a = m[1] + m[2];
  const Vector b = m[1] - m[2];
  const Vector c = m[3] + m[4];
  const Vector e = m[3] - m[4];
  return {m[0] + a + c, b + 2 * e, a + 4 * c, b + 8 * e + m[5]};
}

/// Applies `transform` along both axes of the square that `read(y, x)` gives, and calls
/// `write(y, x, value)` with the result.
template <std::size_t from, std::size_t to, class Read, class Write>
void in_both_axes(Line<to> (&transform)(const Line<from>&), const Read& read, const Write& write) {
  std::array<Line<to>, from> columns;
  VOXTRAIN_UNROLL
  for (int x = 0; x < int{from}; ++x) {
    Line<from> column;
    VOXTRAIN_UNROLL
    for (int y = 0; y < int{from}; ++y) column[y] = read(y, x);
    columns[x] = transform(column);
  }
  VOXTRAIN_UNROLL
  for (int y = 0; y < int{to}; ++y) {
    Line<from> row;
    VOXTRAIN_UNROLL
    for (int x = 0; x < int{from}; ++x) row[x] = columns[x][y];
    const Line<to> result = transform(row);
    VOXTRAIN_UNROLL
    for (int x = 0; x < int{to}; ++x) write(y, x, result[x]);
  }
}

/// The block of a matrix product that stays in twelve of AVX2's sixteen registers.
constexpr int block_rows = 6;
constexpr int block_columns = 2 * lanes;

struct BlockProduct {
  const float* a;
  std::int64_t a_row_step;
  std::int64_t a_depth_step;
  const float* b;
  std::int64_t b_depth_step;
  float* c;
  std::int64_t c_row_step;
  int depth;
  bool accumulate;
};

/// c (+)= a b
inline void multiply(BlockProduct p) {
  std::array<Line<2>, block_rows> sums{};
  for (int i = 0; i < p.depth; ++i, p.a += p.a_depth_step, p.b += p.b_depth_step) {
    const Vector left = load(p.b);
    const Vector right = load(p.b + lanes);
    VOXTRAIN_UNROLL
    for (int row = 0; row < block_rows; ++row) {
      sums[row][0] += p.a[row * p.a_row_step] * left;
      sums[row][1] += p.a[row * p.a_row_step] * right;
    }
  }
  VOXTRAIN_UNROLL
  for (int row = 0; row < block_rows; ++row, p.c += p.c_row_step) {
    store(p.c, p.accumulate ? sums[row][0] + load(p.c) : sums[row][0]);
    store(p.c + lanes, p.accumulate ? sums[row][1] + load(p.c + lanes) : sums[row][1]);
  }
}

}  // namespace voxtrain::cpu::winograd
