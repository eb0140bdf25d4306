// `pack --remove`. The other cases of each shard that has held one are copied to new shards.
#include <algorithm>

#include "voxtrain/base/log.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/store/case_source.hpp"
#include "write_shards.hpp"

namespace voxtrain {
namespace {

std::set<std::string> names_in(const std::string& list, const StoreIndex& index) {
  if (std::ranges::count(index.names, list) > 0) return {list};
  std::set<std::string> names;
  for (const std::string& part : split(list, ',')) {
    const std::string name = trimmed(part);
    if (name.empty()) continue;
    require(std::ranges::count(index.names, name) > 0, index.folder.string(), ": has no case ",
            abridged(name), "; `voxtrain inspect --json` lists its cases");
    names.insert(name);
  }
  require<UsageError>(!names.empty(), "--remove: give the names of some cases");
  require(names.size() < index.names.size(), index.folder.string(),
          ": would have no case left; remove the whole store instead");
  return names;
}

std::set<int> shards_that_held(const std::set<std::string>& names, const StoreIndex& index) {
  std::set<int> shards;
  for (std::size_t row = 0; row < index.rows.size(); ++row) {
    if (names.contains(index.names[row])) shards.insert(index.rows[row].shard);
  }
  for (const auto& [name, shard] : index.superseded) {
    if (names.contains(name)) shards.insert(shard);
  }
  return shards;
}

/// What an `--add` that was killed has left may hold the removed cases too.
void sweep_unfinished(const StoreIndex& index) {
  for (const auto& [file, bytes] : index.storage->list()) {
    if (shard_numbered(file) >= std::ssize(index.shard_identities)) index.storage->remove(file);
  }
  if (is_remote(index.folder)) return;
  for (const Path& file : std::filesystem::directory_iterator(index.folder)) {
    if (file.filename().string().starts_with(".shard-")) remove_quietly(file);
  }
}

}  // namespace

StoreIndex remove_cases(Cluster& cluster, const PackOptions& options, const std::string& list) {
  StoreChange change(cluster, options.store);
  const StoreIndex& before = change.before;
  StoreIndex& index = change.index;
  cluster.on_root([&] { sweep(before); });  // after a removal that was killed at its very end
  const auto names = cluster.together([&] { return names_in(list, before); });
  const std::set<int> tainted = shards_that_held(names, before);

  std::vector<std::size_t> kept;
  std::vector<std::size_t> moved;
  for (std::size_t row = 0; row < before.rows.size(); ++row) {
    if (names.contains(before.names[row])) continue;
    if (tainted.contains(before.rows[row].shard)) moved.push_back(kept.size());
    kept.push_back(row);
  }
  index.keep_rows(kept);
  forget_cases(index, names);
  index.identity = concat(std::hex, Random(1).fork(before.identity).fork(join(names, "/")).bits());
  index.earlier.push_back({before.identity});
  for (Edition& edition : index.earlier) edition = {edition.identity};

  const auto source = cluster.together([&] { return stream_cases(before); });
  write_shards(cluster, index, moved, options.shard_bytes, [&](std::size_t row, Doubts& /*lost*/) {
    return stored_case(before, *source, kept[row]);
  });
  const std::set<int> used = index.shards();
  for (int shard = 0; shard < std::ssize(index.shard_identities); ++shard) {
    if (!used.contains(shard)) index.shard_identities[shard].clear();
  }
  std::erase_if(index.superseded, [&](const Superseded& old) { return !used.contains(old.shard); });
  if (!index.groups.empty() && index.group_key.empty())
    key_groups(index, GroupKey::of_user(cluster));
  change.publish();
  cluster.on_root([&] {
    sweep(index);
    sweep_unfinished(index);
    const auto files = index.storage->list();
    for (const int shard : tainted)
      require(!files.contains(shard_name(shard)), (index.folder / shard_name(shard)).string(),
              ": is no longer used, but cannot be removed, and has the cases' voxels; remove it");
  });
  note("removed ", counted(std::ssize(names), "case"),
       "; take them out of the dataset too, or --add will bring them back");
  return index;
}

}  // namespace voxtrain
