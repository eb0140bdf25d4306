#pragma once

#include <string>
#include <vector>

#include "voxtrain/base/doubts.hpp"
#include "voxtrain/cluster/cluster.hpp"
#include "voxtrain/compression/checksum.hpp"
#include "voxtrain/plan/case_columns.hpp"
#include "voxtrain/plan/data_plan.hpp"
#include "voxtrain/plan/fingerprints.hpp"
#include "voxtrain/plan/identity.hpp"
#include "voxtrain/storage/storage.hpp"
#include "voxtrain/store/records.hpp"

namespace voxtrain {

/// A store as it was before cases were added, corrected or removed.
struct Edition {
  std::string identity;
  std::size_t cases = 0;  ///< none, once a removal has taken its shards away
  std::size_t doubts = 0;
  bool has_copy = false;  ///< of its index, since the next edition did more than add rows
};

/// What a case is known by, beside its name and its voxels.
struct CaseMarks {
  std::uint64_t place = 0;  ///< drawn when it joined the store, and kept for good
  // Checksums, which are never 0 but where they are unknown or there is no mask.
  std::uint32_t mask = 0;
  std::uint32_t reference = 0;  ///< the mask that is scored against
};

/// Voxels that a correction has left behind in a shard.
struct Superseded {
  std::string name;
  std::int32_t shard = 0;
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
  Doubts doubts;
  Fingerprints fingerprints;
  /// In a store of findings or numbers, [case][label]; NaN where there is none.
  std::vector<float> answers;
  /// A hash of each case's group, and never its name; 0 for none. Empty if no case has one.
  std::vector<std::uint64_t> groups;
  std::vector<Edition> earlier;  ///< oldest first
  /// The id of the `GroupKey` of those hashes. Empty in a store from before there were keys.
  std::string group_key;
  std::vector<CaseMarks> marks;
  /// By shard, that of the store which wrote it; empty for a number that is not in use.
  std::vector<std::string> shard_identities;
  std::vector<Superseded> superseded;
  // Each is [case][output], with 0 for a label that was not drawn; or empty, if all were.
  std::vector<std::uint8_t> drawn;
  std::vector<std::uint8_t> drawn_in_reference;  ///< in the mask that is scored against
  CaseColumns columns;

  /// Becomes an earlier edition. False if it has none of that identity, or no longer.
  bool go_back_to(const std::string& earlier_identity);
  /// Leaves only these rows, in this order, in every table.
  void keep_rows(const std::vector<std::size_t>& kept);
  [[nodiscard]] CaseIdentity identity_of(std::size_t index) const;
  /// A hash of what a case is scored against; 0 if that is unknown.
  [[nodiscard]] std::uint64_t reference_of(std::size_t index) const;
  /// What a lineage knows a case by: its place in this store, its voxels and its group.
  [[nodiscard]] std::vector<std::uint64_t> keys_of(std::size_t index) const;

  /// Those that its cases lie in.
  [[nodiscard]] std::set<int> shards() const;
  [[nodiscard]] const Task& task() const { return plan.network.task; }
  [[nodiscard]] std::span<const float> answers_of(std::size_t index) const {
    return std::span(answers).subspan(index * plan.labels.size(), plan.labels.size());
  }
  [[nodiscard]] bool is_drawn(std::size_t index, std::size_t output) const {
    return drawn.empty() || drawn[index * plan.outputs() + output] != 0;
  }
  [[nodiscard]] bool is_drawn_in_reference(std::size_t index, std::size_t output) const {
    return drawn.empty() || drawn_in_reference[index * plan.outputs() + output] != 0;
  }
  /// Empty if it has none.
  [[nodiscard]] std::string source_of(std::size_t index) const {
    return columns.contains(source_column) ? columns.at(source_column)[index] : "";
  }
  [[nodiscard]] bool has_undrawn_labels() const { return std::ranges::count(drawn, 0) > 0; }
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
std::string copy_name(const std::string& identity);  ///< of an edition's index
constexpr const char* damaged_shard_remedy =
    "copy the store again, or remove this shard and run `voxtrain pack DATASET STORE --add`";

Bytes index_bytes(const StoreIndex& index);
/// Refuses if another job has written it since it held `before`.
void write_index(const StoreIndex& index, const std::optional<Bytes>& before);

/// Collective. An index in a bucket is fetched once, and shared.
StoreIndex read_index(Cluster& cluster, const Path& store);

/// A line for each in the dataset `lines`, and their parts in the group `doubts`.
void write_doubts(h5::File& file, const std::string& lines, const Doubts& doubts);
/// An older file has only the lines, which begin with the names of their `cases`.
Doubts read_doubts(const h5::File& file, const std::string& lines,
                   const std::vector<std::string>& cases);

}  // namespace voxtrain
