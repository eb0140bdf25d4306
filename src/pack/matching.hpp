// Which of a dataset's cases and patients a store has already, and whether they have changed.
#pragma once

#include "index_rows.hpp"
#include "voxtrain/pack/pack.hpp"

namespace voxtrain {

struct Match {
  std::size_t row = 0;
  bool is_corrected = false;
};

/// By index among the dataset's cases. One that has none is new.
using Matches = std::map<std::size_t, Match>;

/// Collective. A case that has a stored one's name, and seems not to be it, gets a doubt. The rows
/// in `lost` cannot be read from the store.
Matches match_cases(Cluster& cluster, const StoreIndex& index, const Dataset& dataset,
                    Survey& survey, const PackOptions& options, const std::set<std::size_t>& lost);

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
