#pragma once

#include "index_rows.hpp"
#include "voxtrain/cluster/folder_lock.hpp"
#include "voxtrain/pack/pack.hpp"
#include "voxtrain/store/store_task.hpp"

namespace voxtrain {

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
