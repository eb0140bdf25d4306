#pragma once

#include "voxtrain/dataset/dataset.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// Sets the fold count and each row's folds: the user's if there are any, and otherwise five of
/// nearly equal size, which keep groups and duplicates together and share out each source and
/// class. They depend only on these and on the cases' names. `cases` are those of the index.
Doubts assign_folds(StoreIndex& index, const Dataset& dataset,
                    const std::vector<const CaseFiles*>& cases);

/// The same for `cases` that are the last of the index. The others' folds stay. A case goes where
/// its group or its duplicate is, unless the user says otherwise, which is refused. If the
/// manifest `has_folds`, a case without one always trains.
Doubts extend_folds(StoreIndex& index, const Dataset& dataset,
                    const std::vector<const CaseFiles*>& cases, bool has_folds);

// What is said of cases that may be of one patient.
constexpr const char* are_duplicates = "are duplicates, with the same voxels";
constexpr const char* on_both_sides =
    ", but fall on both sides of a split, so the scores will leave them out there";
constexpr const char* kept_together = "; they are kept in one fold";

bool is_on_both_sides(const StoreIndex& index, const std::vector<std::size_t>& rows);

}  // namespace voxtrain
