#include "store_change.hpp"

#include "write_shards.hpp"

namespace voxtrain {

StoreChange::StoreChange(Cluster& cluster, const Path& store) : cluster_(cluster) {
  cluster.on_root([&] {
    if (!is_remote(store) && std::filesystem::exists(store / index_name)) lock_.emplace(store);
    // First, so that a change which comes between this and reading it is noticed too.
    bytes_before_ = open_storage(store, cluster.deadline())->fetch(index_name);
  });
  index = before = read_index(cluster, store);
}

void StoreChange::publish() {
  cluster_.on_root([&] {
    if (lock_) lock_->check_held();
    if (index.identity == before.identity || !index.earlier.back().has_copy) return;
    StoreIndex copy = before;
    if (!copy.groups.empty() && copy.group_key.empty()) key_groups(copy, GroupKey::of_user());
    index.storage->put(copy_name(before.identity), index_bytes(copy));
  });
  publish_index(cluster_, index, bytes_before_, before.shard_identities.size());
}

}  // namespace voxtrain
