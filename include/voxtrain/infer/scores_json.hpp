#pragma once

#include "voxtrain/infer/scores.hpp"
#include "voxtrain/store/json.hpp"

namespace voxtrain {

/// `mean_dice`, then `labels` by value and `cases` by name. A missing score is null.
Json json_of(const Scores& scores);

}  // namespace voxtrain
