#pragma once

#include <span>
#include <string>
#include <vector>

#include "voxtrain/run/history.hpp"

namespace voxtrain {

/// Where one invocation's training time went, rank by rank.
class Timing {
 public:
  /// Adds a step, and fills in the record's phases and slowest rank.
  void add(std::span<const PhaseSeconds> ranks, StepRecord& record);

  /// "data 1%, compute 95%, all-reduce 4%"
  [[nodiscard]] std::string shares() const;
  [[nodiscard]] int slowest_rank() const;

  /// Which phase limited the run, and what would help. `even` says whether the replicas had equal
  /// shares of the batch.
  [[nodiscard]] std::string verdict(const std::string& slowest_host, bool even,
                                    bool is_split = false) const;

 private:
  std::vector<PhaseSeconds> totals_;
};

}  // namespace voxtrain
