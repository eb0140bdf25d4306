#pragma once

#include "voxtrain/plan/json.hpp"
#include "voxtrain/scores/scores.hpp"

namespace voxtrain {

/// The overall scores, then `labels` or `classes`, and `cases` by name. A missing score is null.
Json json_of(const Scores& scores);

}  // namespace voxtrain
