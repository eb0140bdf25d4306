#pragma once

#include <vector>

#include "voxtrain/scores/metrics.hpp"

namespace voxtrain {

/// Cases in falling order of their probability of one thing. Those that tie make one step.
class Ranking {
 public:
  struct Entry {
    std::size_t row;
    float probability;
    bool is_positive;
  };

  explicit Ranking(std::vector<Entry> entries);

  // These are empty or NaN unless some cases are positive and some are not.
  [[nodiscard]] std::vector<RocPoint> roc(Times times) const;
  [[nodiscard]] double auc(Times times) const;
  [[nodiscard]] double average_precision(Times times) const;

 private:
  /// Calls `visit(cases before the step, cases after it)`. Returns all the cases.
  template <class Visit>
  RocPoint for_each_step(Times times, const Visit& visit) const;

  std::vector<Entry> entries_;
};

}  // namespace voxtrain
