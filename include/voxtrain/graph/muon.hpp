// Muon (Jordan et al., 2024) takes a filter's velocity as a matrix X, a row for each output, and
// steps along the nearest matrix with orthonormal rows. Directions in which the gradient is small
// then learn as quickly as the rest.
//
// Three rounds of the Newton–Schulz iteration X ← p(X Xᵀ) X come near enough. They are done here on
// the much smaller square X Xᵀ, and their factors are applied to X once, at the end.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "voxtrain/graph/ops.hpp"

namespace voxtrain::muon {

/// A filter's scratch matrices. All are symmetric.
enum Square : std::uint8_t { gram, factor, spare, total, square_count };

/// p(G) = quadratic G² + linear G + constant
constexpr float quadratic = 2.0315F;
constexpr float linear = -4.775F;
constexpr float constant = 3.4445F;

/// result = left right; or p(left), where both are `gram`.
struct SquareProduct {
  Square result;
  Square left;
  Square right;

  [[nodiscard]] bool is_polynomial() const { return left == right; }
};

/// What p has beside its product.
VOXTRAIN_PORTABLE float lower_terms(float entry, bool on_diagonal) {
  return linear * entry + (on_diagonal ? constant : 0.0F);
}

/// From X Xᵀ with a norm of 1 in `gram`, to the product of the three factors in `total`.
constexpr std::array<SquareProduct, 9> newton_schulz{{{total, gram, gram},
                                                      {spare, total, gram},
                                                      {gram, total, spare},
                                                      {factor, gram, gram},
                                                      {spare, factor, gram},
                                                      {gram, factor, spare},
                                                      {spare, factor, total},
                                                      {factor, gram, gram},
                                                      {total, factor, spare}}};

/// What X Xᵀ is multiplied by, from the sum of its squares. X takes the root of this.
VOXTRAIN_PORTABLE float gram_scale(double squares) {
  return static_cast<float>(1 / (std::sqrt(squares) + 1e-30));
}

/// A filter's step: values = `of_product` × total X + `of_values` × values.
/// cuBLAS reads them from the device, so each is aligned like its other operands.
struct Blend {
  alignas(16) float of_product;
  alignas(16) float of_values;
};

VOXTRAIN_PORTABLE Blend blend(const Optimiser& optimiser, float learning_rate, float gram_scale) {
  return {-learning_rate * Optimiser::filter_rate * std::sqrt(gram_scale),
          1 - learning_rate * optimiser.weight_decay};
}

/// A run of the flat parameters that one rule steps.
struct Segment : Share {
  Optimiser::Kind rule;
  int rows = 0;  ///< of a filter that Muon steps
  int columns = 0;
  bool is_held = false;

  [[nodiscard]] bool is_stepped_on(int rank) const { return !is_held && concerns(rank); }
};

/// They cover the parameters in order, and each starts on a multiple of four floats. The filters
/// are dealt so that the ranks have about equal work, and the rest is everyone's.
std::vector<Segment> segments_of(const Update& op);
/// Of the filters among those.
std::vector<Share> filter_shares(const Update& op);
/// Dearest first.
std::vector<Segment> own_filters(const Update& op, int rank);
/// The gradients whose squares a rank adds to their norm. If the filters are dealt, each is
/// counted by one rank.
std::vector<Share> counted_runs(const Update& op, int rank);

}  // namespace voxtrain::muon
