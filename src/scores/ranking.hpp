#pragma once

#include <array>

#include "voxtrain/scores/table.hpp"

namespace voxtrain {

/// Cases in falling order of their probability of one label. Those that tie make one step.
class Ranking {
 public:
  Ranking(const Scores& scores, std::size_t label);

  // These are empty or NaN unless some cases are positive and some are not.
  [[nodiscard]] std::vector<std::array<double, 2>> roc(Times times) const;
  [[nodiscard]] double auc(Times times) const;
  [[nodiscard]] double average_precision(Times times) const;

 private:
  struct Entry {
    std::size_t row;
    double probability;
    bool is_positive;
  };

  struct Positives {
    double wrong = 0;
    double right = 0;
  };

  /// Calls `visit(cases before the step, cases after it)`. Returns all the cases.
  template <class Visit>
  Positives for_each_step(Times times, const Visit& visit) const;

  std::vector<Entry> entries_;
};

}  // namespace voxtrain
