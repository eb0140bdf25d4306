#pragma once

#include "voxtrain/ingest/dataset.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// Sets the fold count and each row's folds: from the user's splits if there are any, and
/// otherwise five folds of nearly equal size that depend only on the cases' names.
void assign_folds(StoreIndex& index, const std::vector<FoldSplit>& splits, const Path& splits_file);

}  // namespace voxtrain
