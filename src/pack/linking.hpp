// Which patients of a dataset a store has already.
#pragma once

#include "voxtrain/store/group_key.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// A case that a dataset lists.
struct Listed {
  std::optional<std::size_t> row;  ///< if the store has it
  std::uint64_t group = 0;         ///< under the user's key
};

/// Gives the store's cases the groups that they are listed with, and the new cases' groups the
/// hashes that the store knows them by. Where it has another key, they are linked through the cases
/// that both have.
Doubts link_groups(StoreIndex& index, std::vector<Listed>& listed, const GroupKey& key);

}  // namespace voxtrain
