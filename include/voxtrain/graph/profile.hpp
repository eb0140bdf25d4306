// Where a program's time goes.
#pragma once

#include <string>
#include <vector>

#include "voxtrain/graph/executable.hpp"

namespace voxtrain {

/// What the operations of one kind cost in a step.
struct OpCost {
  std::string name;
  double seconds = 0;
  double bytes = 0;  ///< the size of their tensors, each counted once
  double flops = 0;  ///< convolutions only
  int count = 0;
};

struct StepTiming {
  double seconds = 0;  ///< the median
  std::size_t planned_bytes = 0;
  std::vector<OpCost> costs;  ///< dearest first

  /// Adds an operation to the cost of its kind.
  void add(const Op& op, double op_seconds, double bytes);
  /// Runs a program of `graph`, and adds each of its operations.
  void add_profile(Executable& executable, const Graph& graph, ProgramId program);
  [[nodiscard]] double profiled_seconds() const;
};

/// The costs, for a person.
std::string profile_table(const StepTiming& timing);

}  // namespace voxtrain
