#pragma once

#include "voxtrain/plan/json.hpp"
#include "voxtrain/scores/scores.hpp"

namespace voxtrain {

/// The overall scores, then those of the labels, and `cases` by name. A missing score is null.
Json json_of(const Scores& scores);
/// The main keys of that, where no case was held out.
Json json_without_scores(const Task& task);

}  // namespace voxtrain
