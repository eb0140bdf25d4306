#pragma once
// The steps that making a store and adding to one share. The survey's cases are the index's last.

#include <set>

#include "voxtrain/ingest/pack.hpp"
#include "voxtrain/ingest/survey.hpp"

namespace voxtrain {

/// Collective. A case in the wrong units only shows beside the others, as one too large at their
/// spacing. Unless that `is_final`, the memory is not yet asked.
void reject_oversized(Cluster& cluster, const Dataset& dataset, Survey& survey,
                      const Spacing& spacing, bool is_final);
void check_problems(const Survey& survey, const PackOptions& options);

/// All of their entries but their folds and where they will lie.
std::vector<const CaseFiles*> append_cases(StoreIndex& index, const Dataset& dataset,
                                           const Survey& survey);
/// Runs of the cases from `first` on, which do not depend on the number of ranks. By default there
/// are about 32, so that ranks can share a small dataset, but none is tiny or over 1 GiB.
void assign_shards(StoreIndex& index, std::size_t first, std::optional<std::int64_t> shard_bytes);
/// Of a store that these cases make of what `before` stands for.
std::string identity_for(const std::string& before, const StoreIndex& index, const Survey& survey);

/// Collective. Writes their shards, but for those that are `finished` and sound, and last the
/// index.
void write_store(Cluster& cluster, const Dataset& dataset, const Survey& survey, StoreIndex& index,
                 const PackOptions& options, const std::set<std::string>& finished);

}  // namespace voxtrain
