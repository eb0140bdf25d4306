#pragma once

#include <optional>

#include "voxtrain/dataset/dataset.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

struct PackOptions {
  DatasetOptions dataset;
  Path store;  ///< a folder, or the URL of a bucket
  bool skip_bad = false;
  Scrutiny scrutiny;
  Reading reading;
  std::optional<std::int64_t> shard_bytes;  ///< before compression
  std::optional<Spacing> spacing;
  std::vector<ChannelPlan> channels;  ///< to normalise by, if they are not to be planned
};

/// Collective. Checks and plans the dataset, then writes the shards that are not there yet, and
/// last the index.
StoreIndex pack(Cluster& cluster, const PackOptions& options);

/// Collective. The dataset's new and corrected cases enter a finished store, whose plan and folds
/// stay.
StoreIndex add_cases(Cluster& cluster, const PackOptions& options);

/// Collective. `list` has the cases' names, with commas between them.
StoreIndex remove_cases(Cluster& cluster, const PackOptions& options, const std::string& list);

/// Each names its cases. They are few, however many cases they name.
Doubts audit_store(const StoreIndex& index);

}  // namespace voxtrain
