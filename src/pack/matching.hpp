// Which of a dataset's cases a store has already, and whether they have changed.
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

}  // namespace voxtrain
