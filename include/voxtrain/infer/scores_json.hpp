#pragma once

#include "voxtrain/infer/scores.hpp"
#include "voxtrain/store/json.hpp"

namespace voxtrain {

/// The overall scores, then `labels` or `classes`, and `cases` by name. A missing score is null.
Json json_of(const Scores& scores);

}  // namespace voxtrain
