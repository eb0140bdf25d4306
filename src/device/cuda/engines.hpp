// From a convolution to the cuDNN plans that can run it.
#pragma once

#include "descriptor.hpp"
#include "voxtrain/graph/ops.hpp"

namespace voxtrain::cuda {

enum class Direction : std::uint8_t { forward, data_gradient, weight_gradient };

struct ConvProblem : Convolution {
  Direction direction = Direction::forward;
  bool accumulate = false;

  /// The filter as cuDNN sees it: of the activations' type, and padded like them.
  [[nodiscard]] Tensor packed_filter() const;
  /// The samples in one call, which must stay under 2³¹ elements.
  [[nodiscard]] int samples_per_call() const;
  /// Equal for problems that cuDNN cannot tell apart.
  [[nodiscard]] std::string description() const;
};

inline ConvProblem problem_of(const ConvForward& op) {
  return {op, Direction::forward, op.accumulate};
}
inline ConvProblem problem_of(const ConvDataGradient& op) {
  return {op, Direction::data_gradient, op.accumulate};
}
/// cuDNN's result goes to scratch, and our kernel adds it to the fp32 gradient.
inline ConvProblem problem_of(const ConvWeightGradient& op) {
  return {op, Direction::weight_gradient, false};
}

struct Engine {
  Descriptor plan;
  std::int64_t number = 0;
  std::size_t workspace_bytes = 0;
  bool uses_tensor_cores = false;
  bool is_deterministic = false;
  /// Unlikely to be fast, and run only if another engine's result needs confirming.
  bool is_witness = false;
};

struct EngineRules {
  bool deterministic = false;
  std::size_t workspace_cap = 0;
  /// How many engines will be timed. With none, only the likeliest is found.
  std::size_t timed = 0;
};

/// Likeliest first, and never none. fp32 gets no engine that rounds to TF32.
std::vector<Engine> find_engines(cudnnHandle_t handle, const ConvProblem& problem,
                                 const EngineRules& rules);

/// The memory for one call.
Descriptor bind_operands(void* input, void* filter, void* output, void* workspace);

}  // namespace voxtrain::cuda
