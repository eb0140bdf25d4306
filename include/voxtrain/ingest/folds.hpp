#pragma once

#include "voxtrain/ingest/dataset.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// Sets the fold count and each row's folds: the user's if there are any, and otherwise five of
/// nearly equal size, which keep groups and duplicates together and share out each class. They
/// depend only on these and on the cases' names. `cases` are those of the index.
void assign_folds(StoreIndex& index, const Dataset& dataset,
                  const std::vector<const CaseFiles*>& cases);

/// See `StoreIndex::groups`.
std::vector<std::int32_t> group_numbers(const std::vector<const CaseFiles*>& cases);

}  // namespace voxtrain
