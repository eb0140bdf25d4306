// Scores over many cases, as papers report them.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include <optional>
#include "voxtrain/plan/identity.hpp"
#include "voxtrain/scores/tasks/answer_scores.hpp"
#include "voxtrain/scores/tasks/classification_scores.hpp"
#include "voxtrain/scores/tasks/segmentation_scores.hpp"

namespace voxtrain {

using Scores = std::variant<MaskScores, ClassScores, FindingScores, ValueScores, RestorationScores>;

const Caveats& caveats_of(const Scores& scores);
const std::vector<std::string>& cases_of(const Scores& scores);
/// Its targets are what it is scored against.
CaseIdentity identity_of(const Scores& scores, std::size_t row);
/// How many cases the means are over.
std::int64_t counted_cases(const Scores& scores);

/// Mean Dice, AUC, or a mean error.
double headline(const Scores& scores);
/// The same, but that of several values each counts alike, whatever its units.
double ranking(const Scores& scores);
Metric headline_metric(const Task& task);

/// With each group of cases as one. Nothing if no two that count share a group.
std::optional<Scores> by_group(const Scores& scores);
/// Its headline in a sentence, or nothing.
std::string describe_groups(const Scores& scores);

/// A table for a person.
std::string describe(const Scores& scores);

/// Adds the cases of `more`, which must have the same labels or classes.
void pool(Scores& all, const Scores& more);

}  // namespace voxtrain
