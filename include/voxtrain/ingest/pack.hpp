#pragma once

#include <optional>

#include "voxtrain/store/index.hpp"

namespace voxtrain {

struct PackOptions {
  Path dataset;
  Path store;
  bool skip_bad = false;
  std::optional<std::int64_t> shard_bytes;  ///< before compression
  std::optional<Spacing> spacing;
};

/// Collective. Checks and plans the dataset, then writes the shards that are not there yet, and
/// last the index.
StoreIndex pack(Cluster& cluster, const PackOptions& options);

}  // namespace voxtrain
