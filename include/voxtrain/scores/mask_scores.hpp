#pragma once

#include "voxtrain/scores/measure.hpp"
#include "voxtrain/scores/table.hpp"

namespace voxtrain {

/// `overlaps` refer to `cases` by position.
Scores mask_scores(std::vector<std::string> cases, const std::vector<RegionPlan>& regions,
                   const std::vector<Overlap>& overlaps, double tolerance, bool in_pixels = false);

/// The rows that count and have a Dice; or all, if none does.
std::vector<std::int64_t> best_first(const Scores& scores);

/// A sentence that names the labels that some case has and no prediction does, if there are any.
std::optional<std::string> never_predicted(const Scores& scores);

}  // namespace voxtrain
