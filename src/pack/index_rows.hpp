// The changes to an index that making a store and changing one share.
#pragma once

#include "survey.hpp"
#include "voxtrain/store/group_key.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

bool has_groups(const std::vector<CaseFiles>& cases);

/// All of their entries but their folds, their groups and where they will lie.
std::vector<const CaseFiles*> append_cases(StoreIndex& index, const Dataset& dataset,
                                           const Survey& survey);

/// Gives the rows from `first` on their places, which follow from the index's identity.
void place_new_rows(StoreIndex& index, std::size_t first);

/// Takes them out of its doubts and its bad cases.
void forget_cases(StoreIndex& index, const std::set<std::string>& names);

/// Its groups' hashes have had no key so far.
void key_groups(StoreIndex& index, const GroupKey& key);

/// Rows of an index, each with the case that it is packed from.
using Packed = std::vector<std::pair<std::size_t, CaseFacts>>;

/// Of a store that these cases make of what `before` stands for.
std::string identity_for(const std::string& before, const StoreIndex& index, const Packed& cases);

}  // namespace voxtrain
