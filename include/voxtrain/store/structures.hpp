#pragma once

#include <set>
#include "voxtrain/net/budget.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// The store must have fingerprints.
bool has_label(const StoreIndex& store, std::size_t row, std::size_t label);

/// Collective. The medians of each label over a fixed sample of the masks. A label that none of
/// them has is left out.
std::vector<Structure> measure_structures(Cluster& cluster, const StoreIndex& store);

/// For the labels that are one piece in every mask of those rows that has them, if enough do.
std::vector<SpeckRule> speck_rules(const StoreIndex& store, std::span<const std::size_t> rows);

/// Those of the scored labels or regions that are in several pieces in a fifth of the masks of
/// those rows that have them. Fewer may be only stray voxels.
std::set<std::size_t> labels_in_pieces(const StoreIndex& store, std::span<const std::size_t> rows);

/// For each label, the share of the cases that have it. Empty for a store without fingerprints.
std::vector<double> label_frequencies(const StoreIndex& store);

}  // namespace voxtrain
