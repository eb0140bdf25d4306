// Each product is cut into blocks by its shape alone, and one thread takes each, so the result does
// not depend on the number of threads.
#include "muon.hpp"

#include "onednn.hpp"
#include "voxtrain/threads/threads.hpp"

namespace voxtrain::cpu {
namespace {

/// result = alpha a bᵀ + beta result, which must be symmetric. A band of rows is worked out as far
/// as the diagonal, and mirrored.
void symmetric_product(int side, int depth, float alpha, const float* a, const float* b, float beta,
                       float* result) {
  constexpr int band = 96;
  share_out(divide_up(side, band), [&](std::int64_t first, std::int64_t last) {
    for (auto top = static_cast<int>(first * band); top < last * band; top += band) {
      const int bottom = std::min(side, top + band);
      multiply_dense({bottom - top, bottom, depth, true}, alpha, {a + top * depth, depth},
                     {b, depth}, beta, {result + top * side, side});
    }
  });
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < row; ++column)
      result[column * side + row] = result[row * side + column];
  }
}

}  // namespace

void step_filter(const Optimiser& optimiser, float learning_rate, const muon::Segment& filter,
                 const float* velocity, float* values, float* scratch) {
  const int side = filter.rows;
  const auto square = [&](muon::Square which) { return scratch + which * side * side; };

  float* gram = square(muon::gram);
  symmetric_product(side, filter.columns, 1, velocity, velocity, 0, gram);
  double squares = 0;
  for (int i = 0; i < side * side; ++i) squares += double{gram[i]} * gram[i];
  const float scale = muon::gram_scale(squares);
  for (int i = 0; i < side * side; ++i) gram[i] *= scale;

  for (const muon::SquareProduct& next : muon::newton_schulz) {
    float* result = square(next.result);
    for (int row = 0; row < side && next.is_polynomial(); ++row) {
      for (int column = 0; column < side; ++column)
        result[row * side + column] = muon::lower_terms(gram[row * side + column], row == column);
    }
    symmetric_product(side, side, next.is_polynomial() ? muon::quadratic : 1, square(next.left),
                      square(next.right), next.is_polynomial() ? 1 : 0, result);
  }

  constexpr int strip = 1152;
  const muon::Blend blend = muon::blend(optimiser, learning_rate, scale);
  share_out(divide_up(filter.columns, strip), [&](std::int64_t first, std::int64_t last) {
    for (auto left = static_cast<int>(first * strip); left < last * strip; left += strip) {
      multiply_dense({side, std::min(strip, filter.columns - left), side}, blend.of_product,
                     {square(muon::total), side}, {velocity + left, filter.columns},
                     blend.of_values, {values + left, filter.columns});
    }
  });
}

}  // namespace voxtrain::cpu
