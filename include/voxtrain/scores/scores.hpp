// Scores as a person reads them.
#pragma once

#include "voxtrain/scores/summary.hpp"

namespace voxtrain {

inline Metric headline_metric(const Task& task) { return part_of<ScoreForm>(task).headline; }

/// "0.8912 (0.8801 to 0.9013)", or "none"
std::string show(const Estimate& estimate, int decimals);

/// The headline of `by_group` in a sentence, or nothing.
std::string describe_groups(const Scores& scores);
/// A table, with its caveats.
std::string describe(const Scores& scores);

}  // namespace voxtrain
