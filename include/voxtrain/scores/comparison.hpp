#pragma once

#include "voxtrain/scores/scores.hpp"

namespace voxtrain {

/// The headline score of two models, on the cases that count for both.
struct PairedScores {
  struct Line {
    std::string label;
    double first = 0;
    double second = 0;
    Estimate difference;  ///< the second's less the first's; both are resampled alike
  };

  Metric metric;
  std::vector<Line> by_label;
  Line overall;
  std::int64_t cases = 0;
  std::int64_t groups = 0;
  std::vector<std::string> obstacles;  ///< why no interval can show a winner
  std::string winner;                  ///< "first", "second", or nothing
};

bool share_a_case(const Scores& first, const Scores& second);

/// Refuses scores of other labels, or with no case in common.
PairedScores pair_scores(const Scores& first, const Scores& second);

}  // namespace voxtrain
