// The steps that making a store and changing one share.
#pragma once

#include "voxtrain/pack/pack.hpp"
#include "voxtrain/pack/survey.hpp"
#include "voxtrain/store/group_key.hpp"

namespace voxtrain {

/// Collective. A case in the wrong units only shows beside the others, as one too large at their
/// spacing. Unless that `is_final`, the memory is not yet asked.
void reject_oversized(Cluster& cluster, const Dataset& dataset, Survey& survey,
                      const Spacing& spacing, bool is_final);

/// A case with a harmful doubt becomes a bad one.
void reject_harmful(const Dataset& dataset, Survey& survey, const Scrutiny& scrutiny);

void check_problems(const Survey& survey, const PackOptions& options);

/// Without their files' names, which may be patients'.
std::vector<std::string> problems_for_the_record(const Dataset& dataset, const Survey& survey);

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

/// Gives a row's case, and what was lost in making it.
using MakeCase = std::function<PackedCase(std::size_t row, Doubts& losses)>;

/// Collective. Puts those rows into new shards, and completes them in the index. It keeps the sound
/// shards that an interrupted command left. Returns all that was lost.
Doubts write_shards(Cluster& cluster, StoreIndex& index, const std::vector<std::size_t>& rows,
                    std::optional<std::int64_t> shard_bytes, const MakeCase& make_case);

/// Collective. The same for a dataset's cases; the losses are heeded, and go into the index.
void write_cases(Cluster& cluster, StoreIndex& index, const Dataset& dataset, const Packed& cases,
                 const PackOptions& options);

/// Collective. Makes the index the store's, if that still holds `before`, and then removes the
/// shards that it does not use. Those from `first_new` on have just been written.
void publish_index(Cluster& cluster, const StoreIndex& index, const std::optional<Bytes>& before,
                   std::size_t first_new);

/// The number in a shard's name.
std::optional<int> shard_numbered(const std::string& file);

/// Removes the shards and the editions that an index has left behind.
void sweep(const StoreIndex& index);

}  // namespace voxtrain
