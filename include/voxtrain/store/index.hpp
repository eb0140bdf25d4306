#pragma once

#include <string>
#include <vector>

#include "voxtrain/cluster/cluster.hpp"
#include "voxtrain/image/deflate.hpp"
#include "voxtrain/storage/storage.hpp"
#include "voxtrain/store/data_plan.hpp"
#include "voxtrain/store/fingerprints.hpp"
#include "voxtrain/store/records.hpp"

namespace voxtrain {

/// A store as it was before `pack --add`.
struct Edition {
  std::string identity;
  std::size_t cases = 0;
  std::size_t warnings = 0;
};

/// What `index.h5` says of a store. It is written last, so a store without one is unfinished.
/// A shard says the same of its own cases.
struct StoreIndex {
  Path folder;  ///< or the URL of a bucket
  std::shared_ptr<Storage> storage;
  /// Differs if the cases' voxels, their names, the folds or the plan differ.
  std::string identity;
  DataPlan plan;
  int folds = 0;
  std::vector<std::string> names;
  std::vector<CaseRow> rows;
  /// In a store for classification, each case's index into the plan's labels.
  std::vector<std::uint8_t> classes;
  /// Why each case that `--skip-bad` left out was bad.
  std::vector<std::string> skipped;
  std::vector<std::string> warnings;
  Fingerprints fingerprints;
  /// In a store of findings or numbers, [case][label]; NaN where there is none.
  std::vector<float> answers;
  /// A hash of each case's group, and never its name; 0 for none. Empty if no case has one.
  std::vector<std::uint64_t> groups;
  std::vector<Edition> earlier;  ///< oldest first

  /// That of the store when this case joined it, which its shard has.
  [[nodiscard]] const std::string& identity_of(std::size_t index) const;
  /// Leaves out the cases that came after an earlier identity. False if it is none.
  bool go_back_to(const std::string& earlier_identity);
  /// What a lineage knows a case by: its place in this store, and its voxels if they were hashed.
  [[nodiscard]] std::vector<std::uint64_t> keys_of(std::size_t index) const;
  [[nodiscard]] int shard_count() const { return rows.back().shard + 1; }
  [[nodiscard]] const Task& task() const { return plan.network.task(); }
  [[nodiscard]] std::span<const float> answers_of(std::size_t index) const {
    return std::span(answers).subspan(index * plan.labels.size(), plan.labels.size());
  }
  /// Of the labels that lie on a case's image; empty if none do.
  [[nodiscard]] Extent mask_extent(std::size_t index) const;
  /// Of a case's image and mask, decoded.
  [[nodiscard]] std::int64_t case_bytes(std::size_t index) const;
  [[nodiscard]] std::int64_t total_bytes() const;

  void write_to(h5::File& file) const;
  static StoreIndex read_from(const h5::File& file, const Path& folder);
};

/// The same small number for the same hash of a group, in the order of their first cases. Empty if
/// no two cases share one.
std::vector<std::int32_t> group_numbers(std::span<const std::uint64_t> groups);

/// Any store as one to pre-train on. Its files are read as they are.
StoreIndex without_labels(StoreIndex store);

/// A few lines for a person.
std::string describe(const StoreIndex& index);

constexpr const char* index_name = "index.h5";
std::string shard_name(int shard);
constexpr const char* damaged_shard_remedy =
    "copy the store again, or remove this shard and index.h5 and run `voxtrain pack` again";

void write_index(const StoreIndex& index);

/// Collective. An index in a bucket is fetched once, and shared.
StoreIndex read_index(Cluster& cluster, const Path& store);

}  // namespace voxtrain
