#pragma once

#include "voxtrain/cluster/folder_lock.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// A finished store that is being changed. Its shards never are: new ones go beside them, and count
/// only once the index is replaced. All calls are collective.
class StoreChange {
 public:
  StoreChange(Cluster& cluster, const Path& store);

  /// Refuses if another job has changed the store meanwhile.
  void publish();

  StoreIndex before;
  StoreIndex index;

 private:
  Cluster& cluster_;
  std::optional<FolderLock> lock_;
  std::optional<Bytes> bytes_before_;  ///< on rank 0
};

}  // namespace voxtrain
