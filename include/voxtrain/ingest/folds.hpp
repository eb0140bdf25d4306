#pragma once

#include "voxtrain/ingest/dataset.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// Sets the fold count and each row's folds: the user's if there are any, and otherwise five of
/// nearly equal size, which keep groups and duplicates together and share out each class. They
/// depend only on these and on the cases' names. `cases` are those of the index.
void assign_folds(StoreIndex& index, const Dataset& dataset,
                  const std::vector<const CaseFiles*>& cases);

/// The same for `cases` that are the last of the index. The others' folds stay. A case goes where
/// its group or its duplicate is, unless the user says otherwise, which is refused. If the
/// manifest `has_folds`, a case without one always trains.
void extend_folds(StoreIndex& index, const Dataset& dataset,
                  const std::vector<const CaseFiles*>& cases, bool has_folds);

/// See `StoreIndex::groups`. Spelling makes no difference.
std::uint64_t group_hash(const CaseFiles& files);

}  // namespace voxtrain
