#pragma once

#include <string>

#include "voxtrain/graph/ops/layers.hpp"

namespace voxtrain::cuda {

enum class Direction : std::uint8_t { forward, data_gradient, weight_gradient };

/// One direction of a convolution of one input.
struct ConvProblem : Convolution {
  Direction direction = Direction::forward;
  bool accumulate = false;

  /// The filter as cuDNN sees it: of the activations' type, and padded like them.
  [[nodiscard]] Tensor packed_filter() const;
  /// The samples in one call to cuDNN, which must stay under 2³¹ elements.
  [[nodiscard]] int samples_per_call() const;
  /// Equal for problems that differ only in where their tensors lie.
  [[nodiscard]] std::string description() const;
};

inline ConvProblem problem_of(const ConvForward& op) {
  return {op, Direction::forward, op.accumulate};
}
inline ConvProblem problem_of(const ConvDataGradient& op) {
  return {op, Direction::data_gradient, op.accumulate};
}
inline ConvProblem problem_of(const ConvWeightGradient& op) {
  return {op, Direction::weight_gradient, true};
}

}  // namespace voxtrain::cuda
