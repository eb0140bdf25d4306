#pragma once

#include "voxtrain/scores/scores.hpp"

namespace voxtrain {

/// A row for each case; of masks, for each case and label. Without any truth, it has no such
/// column.
std::string csv_of(const Scores& scores);
/// A row for each mean and its interval.
std::string summary_csv_of(const Scores& scores);

}  // namespace voxtrain
