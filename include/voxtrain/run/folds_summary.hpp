// What is said of each fold, beside their pooled scores.
#pragma once

#include "voxtrain/plan/json.hpp"
#include "voxtrain/run/pooling.hpp"

namespace voxtrain {

/// A line for each.
std::string describe_folds(std::span<const FinishedRun> runs);

/// What the JSON of their pooled scores has besides.
Json pooled_entries(std::span<const FinishedRun> runs);

}  // namespace voxtrain
