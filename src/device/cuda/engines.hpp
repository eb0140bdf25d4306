// From a convolution to the cuDNN plans that can run it.
#pragma once

#include <optional>

#include "descriptor.hpp"
#include "kernels.hpp"

namespace voxtrain::cuda {

/// Of one input.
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

/// An engine with its settings, by their place among cuDNN's suggestions for a problem.
struct EngineName {
  int place = 0;
  std::int64_t number = 0;

  bool operator==(const EngineName&) const = default;
};

struct Engine {
  Descriptor plan;
  EngineName name;
  std::size_t workspace_bytes = 0;
  bool uses_tensor_cores = false;
  bool is_deterministic = false;
  /// It is not timed, and runs only if those before it give wrong results.
  bool is_spare = false;
};

struct EngineRules {
  /// Then all but the likeliest are spares.
  bool deterministic = false;
  std::size_t workspace_cap = 0;
  /// If this is still to be had, no other is planned.
  std::optional<EngineName> remembered;
};

/// Likeliest first, and never none. fp32 gets no engine that rounds to TF32.
std::vector<Engine> find_engines(cudnnHandle_t handle, const ConvProblem& problem,
                                 const EngineRules& rules);

/// The memory for one call.
Descriptor bind_operands(void* input, void* filter, void* output, void* workspace);

}  // namespace voxtrain::cuda
