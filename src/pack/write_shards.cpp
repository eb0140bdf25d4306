#include "write_shards.hpp"

#include <algorithm>

#include "case_loader.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/cluster/shared_doubts.hpp"
#include "voxtrain/store/shard.hpp"

namespace voxtrain {
namespace {

struct Shard {
  std::vector<std::size_t> rows;
  int number = -1;
};

/// Runs of the rows, which do not depend on the number of ranks. By default there are about 32, so
/// that ranks can share a small dataset, but none is tiny or over 1 GiB.
std::vector<Shard> deal(const StoreIndex& index, const std::vector<std::size_t>& rows,
                        std::optional<std::int64_t> shard_bytes) {
  const std::int64_t most =
      shard_bytes.value_or(std::clamp<std::int64_t>(index.total_bytes() / 32, 4 << 20, 1 << 30));
  std::vector<Shard> shards;
  std::int64_t filled = 0;
  for (const std::size_t row : rows) {
    if (shards.empty() || filled + index.case_bytes(row) > most) {
      shards.emplace_back();
      filled = 0;
    }
    shards.back().rows.push_back(row);
    filled += index.case_bytes(row);
  }
  return shards;
}

bool is_for(const StoreIndex& own, const StoreIndex& index, const Shard& shard) {
  return own.identity == index.identity &&
         std::ranges::equal(own.names, shard.rows, {}, {},
                            [&](std::size_t row) { return index.names[row]; });
}

/// A new store's shards count from 0. Those of a change take the numbers of any that it finished
/// earlier, and otherwise numbers that no other job has used.
std::vector<int> numbers_for(Cluster& cluster, const StoreIndex& index,
                             const std::vector<Shard>& shards, const std::vector<int>& there) {
  const auto first = static_cast<int>(index.shard_identities.size());
  std::vector<int> numbers(shards.size(), -1);
  int next = first;
  for (const int number : first > 0 ? there : std::vector<int>()) {
    if (number < first) continue;
    next = std::max(next, number + 1);
    cluster.progress();
    try {
      const StoreIndex own = read_shard_index(index, number);
      const auto found = std::ranges::find_if(
          shards, [&](const Shard& shard) { return is_for(own, index, shard); });
      if (found != shards.end()) numbers[found - shards.begin()] = number;
    } catch (const Error&) {
      continue;  // it is swept away at the end
    }
  }
  for (int& number : numbers) number = number < 0 ? next++ : number;
  return numbers;
}

class Packer {
 public:
  Packer(Cluster& cluster, const StoreIndex& index, const MakeCase& make_case)
      : cluster_(cluster), index_(index), make_case_(make_case) {}

  /// Collective. Returns the places among `shards` of those that are still to be written.
  std::vector<std::size_t> keep_finished(const std::vector<Shard>& shards,
                                         const std::set<int>& there) {
    std::vector<std::size_t> missing;
    Doubts damaged;
    cluster_.together([&] {
      for (std::size_t i = cluster_.rank(); i < shards.size(); i += cluster_.size()) {
        cluster_.progress();
        if (!there.contains(shards[i].number) || !keep(shards[i], damaged)) missing.push_back(i);
      }
    });
    tell(gather_doubts(cluster_, damaged));
    missing = cluster_.gather(missing);
    std::ranges::sort(missing);
    if (const auto kept = std::ssize(shards) - std::ssize(missing); kept > 0)
      note("keeping ", counted(kept, "finished shard"));
    return missing;
  }

  void write(const std::vector<Shard>& mine) {
    std::int64_t done = 0;
    std::int64_t all = 0;
    for (const Shard& shard : mine) all += std::ssize(shard.rows);
    Progress progress("packing", "cases");
    for (const Shard& shard : mine) {
      ShardWriter writer(index_, shard.number);
      for (const std::size_t row : shard.rows) {
        Doubts lost;
        const PackedCase packed = make_case_(row, lost);
        writer.add(row, packed, of_case(index_.names[row], lost));
        cluster_.progress();
        progress.update(++done * cluster_.size(), all * cluster_.size());
      }
      take(shard, writer.finish());
    }
  }

  std::vector<std::size_t> places;  ///< in the index
  std::vector<CaseRow> rows;
  Doubts losses;

 private:
  bool keep(const Shard& shard, Doubts& damaged) {
    const Path path = index_.folder / shard_name(shard.number);
    const StoreIndex own = read_shard_index(index_, shard.number);
    require(is_for(own, index_, shard), path.string(),
            ": was packed from other data or with other options; choose another folder, or remove "
            "this unfinished store");
    // A bucket has checked what it was sent.
    if (!is_remote(path) && !is_sound_shard(own, [&] { cluster_.progress(); })) {
      damaged.push_back(
          doubt_about(path, Doubt::stale_files, "fails its checksums, and is written again"));
      return false;
    }
    take(shard, own);
    return true;
  }

  void take(const Shard& shard, const StoreIndex& own) {
    append(places, shard.rows);
    append(rows, own.rows);
    append(losses, own.doubts);
  }

  Cluster& cluster_;
  const StoreIndex& index_;
  const MakeCase& make_case_;
};

}  // namespace

std::optional<int> shard_numbered(const std::string& file) {
  if (!file.starts_with("shard-")) return std::nullopt;
  const auto number =
      static_cast<int>(parse_integer(Path(file.substr(6)).stem().string()).value_or(0));
  return file == shard_name(number) ? std::optional(number) : std::nullopt;
}

Doubts write_shards(Cluster& cluster, StoreIndex& index, const std::vector<std::size_t>& rows,
                    std::optional<std::int64_t> shard_bytes, const MakeCase& make_case) {
  std::vector<Shard> shards = deal(index, rows, shard_bytes);
  const std::vector<int> there = cluster.from_root([&] {
    std::vector<int> found;
    for (const auto& [file, bytes] : index.storage->list()) {
      if (const auto number = shard_numbered(file)) found.push_back(*number);
    }
    return found;
  });
  const std::vector<int> numbers =
      cluster.from_root([&] { return numbers_for(cluster, index, shards, there); });
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const std::size_t number = shards[i].number = numbers[i];
    index.shard_identities.resize(std::max(index.shard_identities.size(), number + 1));
    index.shard_identities[number] = index.identity;
  }

  Packer packer(cluster, index, make_case);
  const std::vector<std::size_t> missing =
      packer.keep_finished(shards, {there.begin(), there.end()});
  std::vector<Shard> mine;
  for (std::size_t turn = cluster.rank(); turn < missing.size(); turn += cluster.size())
    mine.push_back(shards[missing[turn]]);
  cluster.together([&] { packer.write(mine); });

  const std::vector<CaseRow> written = cluster.gather(packer.rows);
  for (std::size_t i = 0; const std::size_t place : cluster.gather(packer.places))
    index.rows[place] = written[i++];
  Doubts losses = gather_doubts(cluster, packer.losses);
  std::ranges::sort(losses, {}, &Doubt::line);
  return losses;
}

void write_cases(Cluster& cluster, StoreIndex& index, const Dataset& dataset, const Packed& cases,
                 const PackOptions& options) {
  std::vector<std::size_t> rows;
  std::map<std::size_t, const CaseFiles*> files_of;
  for (const auto& [row, facts] : cases)
    files_of[rows.emplace_back(row)] = &dataset.cases[facts.index];
  CaseLoader loader(dataset, options.reading);
  const Doubts losses =
      write_shards(cluster, index, rows, options.shard_bytes, [&](std::size_t row, Doubts& lost) {
        return pack_case(loader, *files_of.at(row), index.plan, lost);
      });
  heed(losses, options.scrutiny, options.dataset.path);
  append(index.doubts, for_the_record(losses));
}

void sweep(const StoreIndex& index) {
  const auto is_left_over = [&](const std::string& file) {
    if (const auto number = shard_numbered(file))
      return *number < std::ssize(index.shard_identities) &&
             index.shard_identities[*number].empty();
    return std::ranges::any_of(index.earlier, [&](const Edition& edition) {
      return edition.cases == 0 && file == copy_name(edition.identity);
    });
  };
  for (const auto& [file, bytes] : index.storage->list()) {
    if (!is_left_over(file)) continue;
    index.storage->remove(file);
    if (const auto number = shard_numbered(file)) index.storage->remove(shard_note_name(*number));
  }
}

void publish_index(Cluster& cluster, const StoreIndex& index, const std::optional<Bytes>& before,
                   std::size_t first_new) {
  cluster.on_root([&] { write_index(index, before); });
  cluster.together([&] {
    try {
      if (cluster.is_root() && first_new > 0) sweep(index);
      for (std::size_t shard = first_new + cluster.rank();
           is_remote(index.folder) && shard < index.shard_identities.size();
           shard += cluster.size()) {
        index.storage->remove(shard_note_name(static_cast<int>(shard)));
        cluster.progress();
      }
    } catch (const Error&) {
      return;  // they do no harm, and the right to write need not include that to delete
    }
  });
}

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
