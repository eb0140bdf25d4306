#pragma once

#include <optional>

#include "voxtrain/ingest/cases.hpp"

namespace voxtrain {

struct PackOptions {
  DatasetOptions dataset;
  Path store;  ///< a folder, or the URL of a bucket
  bool skip_bad = false;
  bool is_strict = false;
  Reading reading;
  std::optional<std::int64_t> shard_bytes;  ///< before compression
  std::optional<Spacing> spacing;
};

/// Collective. Checks and plans the dataset, then writes the shards that are not there yet, and
/// last the index.
StoreIndex pack(Cluster& cluster, const PackOptions& options);

/// Collective. The dataset's cases that a finished store lacks, by name, join it under its plan.
StoreIndex add_cases(Cluster& cluster, PackOptions options);

}  // namespace voxtrain
