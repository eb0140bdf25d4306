#pragma once

#include <string>
#include <vector>

#include "voxtrain/cluster/cluster.hpp"
#include "voxtrain/store/data_plan.hpp"
#include "voxtrain/store/records.hpp"

namespace voxtrain {

/// What `index.h5` says of a store. It is written last, so a store without one is unfinished.
/// A shard says the same of its own cases.
struct StoreIndex {
  Path folder;
  /// Differs if the cases' voxels, their names, the folds or the plan differ.
  std::string identity;
  DataPlan plan;
  int folds = 0;
  std::vector<std::string> names;
  std::vector<CaseRow> rows;
  /// Why each case that `--skip-bad` left out was bad.
  std::vector<std::string> skipped;

  [[nodiscard]] int shard_count() const { return rows.back().shard + 1; }
  /// Of a case's image and mask, decoded.
  [[nodiscard]] std::int64_t case_bytes(std::size_t index) const;

  void write_to(h5::File& file) const;
  static StoreIndex read_from(const h5::File& file, const Path& folder);
};

/// A few lines for a person.
std::string describe(const StoreIndex& index);

Path index_path(const Path& store);
Path shard_path(const Path& store, int shard);

void write_index(const StoreIndex& index);

/// Collective.
StoreIndex read_index(Cluster& cluster, const Path& store);

}  // namespace voxtrain
