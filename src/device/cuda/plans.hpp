// From a convolution to the cuDNN plans that can run it.
#pragma once

#include <limits>
#include <optional>

#include "conv_problem.hpp"
#include "descriptor.hpp"

namespace voxtrain::cuda {

/// One of cuDNN's engines with its settings, by their place among its suggestions for a problem.
struct PlanName {
  int place = 0;
  std::int64_t number = 0;

  bool operator==(const PlanName&) const = default;
};

struct Plan {
  Descriptor descriptor;
  PlanName name;
  std::size_t workspace_bytes = 0;
  bool uses_tensor_cores = false;
  bool is_deterministic = false;
  /// It is worth running only if those before it give wrong results.
  bool is_spare = false;
};

struct PlanRules {
  /// Then all but the likeliest are spares.
  bool deterministic = false;
  std::size_t workspace_cap = 0;
  /// If this is still to be had, no other is planned.
  std::optional<PlanName> remembered;
  std::size_t most = std::numeric_limits<std::size_t>::max();
  bool needs_tensor_cores = false;
};

/// Likeliest first; or the leanest, if none is within the cap. fp32 gets none that rounds to TF32.
/// A weight gradient's plans overwrite the packed filter, and do not add to it.
std::vector<Plan> find_plans(cudnnHandle_t handle, const ConvProblem& problem,
                             const PlanRules& rules);

/// The memory for one call.
Descriptor bind_operands(void* input, void* filter, void* output, void* workspace);

}  // namespace voxtrain::cuda
