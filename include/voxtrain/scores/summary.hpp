// All that is worked out over the cases of a table.
#pragma once

#include <array>

#include "voxtrain/scores/table.hpp"

namespace voxtrain {

struct Summary {
  struct Line {
    Formula metric;
    std::vector<Estimate> by_label;
    Estimate overall;  ///< the mean of those; but of two classes, the second's
  };

  std::vector<Line> metrics;
  std::vector<Line> whole_metrics;  ///< which are only overall
};

/// With intervals, which take a thousand times as long as a headline.
Summary summary_of(const Scores& scores);

/// Only its first line.
Summary::Line headline_of(const Scores& scores);

/// Mean Dice, AUC, or a mean error.
double headline(const Scores& scores);
/// The same, but that of several values each counts alike, whatever its units.
double ranking(const Scores& scores);
/// On any resample: each label's headline metric, and last the ranking, in which several values
/// count by their spreads in `yardstick`.
std::function<std::vector<double>(Times)> ranker_for(const Scores& scores, const Scores& yardstick);

std::int64_t count_of(const Tally& tally, const Scores& scores, std::size_t label);
/// Cases by true and predicted class.
std::vector<std::vector<std::int64_t>> confusion_of(const Scores& scores);
/// The rates of false and of true positives. Empty unless some cases are positive and some are not.
std::vector<std::array<double, 2>> roc_of(const Scores& scores, std::size_t label);

}  // namespace voxtrain
