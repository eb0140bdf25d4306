// Every rank takes this step for itself, so the products are ours and not a BLAS's: they come out
// the same on any number of threads, and the ranks' copies of the model stay equal.
#include "muon.hpp"

#include "panels.hpp"
#include "parallel.hpp"

namespace voxtrain::cpu {
namespace {

using Operand = Matrix<const float>;

struct Shape {
  int rows;
  int columns;
  int depth;
};

/// Calls `finish(row, column, entry)` for the entries of a b. With `lower`, it leaves out those
/// that lie a panel or more above the diagonal.
template <class Finish>
void product(Operand a, Operand b, Shape shape, bool lower, const Finish& finish) {
  constexpr int chunk = 256;
  const int panels = divide_up(shape.columns, panel);
  parallel_vectors(panels, [&]<class V>(std::int64_t task, V) {
    // From both ends in turn, so that the threads share a triangle evenly.
    const int left = panel * (lower ? (task % 2 == 0 ? task / 2 : panels - 1 - task / 2) : task);
    const int width = std::min(panel, shape.columns - left);
    const int top = lower ? left : 0;
    alignas(sizeof(V)) float packed[chunk][panel];
    alignas(sizeof(V)) float sums[max_channels][panel];
    for (int first = 0; first < shape.depth; first += chunk) {
      const int depth = std::min(chunk, shape.depth - first);
      for (int i = 0; i < depth; ++i) {
        for (int j = 0; j < panel; ++j) packed[i][j] = j < width ? *b.at(first + i, left + j) : 0;
      }
      multiply<V>({a.at(top, first), a.row_step}, {packed[0], panel}, {sums[top], panel},
                  shape.rows - top, depth, first > 0);
    }
    for (int row = top; row < shape.rows; ++row) {
      for (int j = 0; j < width; ++j) finish(row, left + j, sums[row][j]);
    }
  });
}

/// result = `entry(row, column, that of a bᵀ)`, which must be symmetric.
template <class Entry>
void symmetric_product(Operand a, Operand b, int side, int depth, float* result,
                       const Entry& entry) {
  product(a, {b.values, 1, b.row_step}, {side, side, depth}, true,
          [&](int row, int column, float sum) {
            if (column <= row)
              result[row * side + column] = result[column * side + row] = entry(row, column, sum);
          });
}

}  // namespace

void step_filter(const Optimiser& optimiser, float learning_rate, const muon::Segment& filter,
                 const float* velocity, float* values, float* scratch) {
  const int side = filter.rows;
  const auto square = [&](muon::Square which) { return scratch + which * side * side; };
  const Operand x{velocity, filter.columns};

  float* gram = square(muon::gram);
  symmetric_product(x, x, side, filter.columns, gram, [](int, int, float sum) { return sum; });
  double squares = 0;
  for (int i = 0; i < side * side; ++i) squares += double{gram[i]} * gram[i];
  const float scale = muon::gram_scale(squares);
  for (int i = 0; i < side * side; ++i) gram[i] *= scale;

  for (const muon::SquareProduct& next : muon::newton_schulz) {
    const Operand left{square(next.left), side};
    symmetric_product(left, {square(next.right), side}, side, side, square(next.result),
                      [&](int row, int column, float sum) {
                        return next.finished(sum, *left.at(row, column), row == column);
                      });
  }

  product({square(muon::total), side}, x, {side, filter.columns, side}, false,
          [optimiser, learning_rate, root = std::sqrt(scale),
           to = Matrix<float>{values, filter.columns}](int row, int column, float sum) {
            muon::step(optimiser, learning_rate, root * sum, *to.at(row, column));
          });
}

}  // namespace voxtrain::cpu
