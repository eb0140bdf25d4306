#include <algorithm>

#include "ingest_task.hpp"
#include "packing.hpp"
#include "voxtrain/base/log.hpp"

namespace voxtrain {
namespace {

/// The cases [first, last) of the index.
struct ShardRange {
  int shard;
  std::size_t first;
  std::size_t last;
};

ShardRange range_of(const StoreIndex& index, int shard) {
  const auto rows = std::ranges::equal_range(index.rows, shard, {}, &CaseRow::shard);
  const auto first = static_cast<std::size_t>(rows.begin() - index.rows.begin());
  return {shard, first, first + rows.size()};
}

/// What a shard that an interrupted `pack` finished says of itself.
StoreIndex finished_shard(const StoreIndex& index, const ShardRange& range) {
  const Path path = index.folder / shard_name(range.shard);
  StoreIndex own = read_shard_index(index, range.shard);
  require(own.identity == index.identity &&
              std::ranges::equal(
                  own.names, std::span(index.names).subspan(range.first, range.last - range.first)),
          path.string(),
          ": was packed from other data or with other options; choose another folder, or remove "
          "this unfinished store");
  return own;
}

class Packer {
 public:
  Packer(Cluster& cluster, const Dataset& dataset, const Survey& survey, const StoreIndex& index,
         const Reading& reading)
      : cluster_(cluster),
        dataset_(dataset),
        survey_(survey),
        index_(index),
        loader_(dataset, reading),
        first_row_(index.rows.size() - survey.cases.size()) {}

  /// Collective. Returns each of these cases' rows, and what was found in resampling them.
  std::pair<std::vector<CaseRow>, Warnings> write_shards(const std::set<std::string>& finished) {
    const int first_shard = index_.rows[first_row_].shard;
    std::vector<int> missing;
    Warnings damaged;
    cluster_.together([&] {
      for (int shard = first_shard + cluster_.rank(); shard < index_.shard_count();
           shard += cluster_.size()) {
        cluster_.progress();
        if (finished.contains(shard_name(shard))) {
          const StoreIndex own = finished_shard(index_, range_of(index_, shard));
          // A bucket has checked what it was sent.
          if (is_remote(index_.folder) || is_sound_shard(own, [&] { cluster_.progress(); })) {
            take(own);
            continue;
          }
          damaged.push_back((index_.folder / shard_name(shard)).string() +
                            ": fails its checksums, and is written again");
        }
        missing.push_back(shard);
      }
    });
    warn_of_each(cluster_.gather(damaged));
    missing = cluster_.gather(missing);
    std::ranges::sort(missing);
    if (const auto kept = index_.shard_count() - first_shard - std::ssize(missing); kept > 0)
      note("keeping ", counted(kept, "finished shard"));

    std::vector<ShardRange> mine;
    for (std::size_t turn = cluster_.rank(); turn < missing.size(); turn += cluster_.size()) {
      mine.push_back(range_of(index_, missing[turn]));
      cases_to_do_ += static_cast<std::int64_t>(mine.back().last - mine.back().first);
    }
    cluster_.together([&] {
      for (const ShardRange& range : mine) take(write_shard(range));
    });
    std::vector<CaseRow> rows = cluster_.gather(rows_);
    std::ranges::stable_sort(rows, {}, &CaseRow::shard);
    Warnings warnings = cluster_.gather(warnings_);
    std::ranges::sort(warnings);
    return {rows, warnings};
  }

 private:
  void take(const StoreIndex& shard) {
    std::ranges::copy(shard.rows, std::back_inserter(rows_));
    std::ranges::copy(shard.warnings, std::back_inserter(warnings_));
  }

  StoreIndex write_shard(const ShardRange& range) {
    ShardWriter writer(index_, range.shard);
    for (std::size_t i = range.first; i < range.last; ++i) {
      const CaseFiles& files = dataset_.cases[survey_.cases[i - first_row_].index];
      try {
        auto [scan, labels, unnamed, full_labels] = loader_.load(files);
        PackedCase packed = prepare_image(std::move(scan), files.images.front(), index_.plan);
        Warnings losses =
            part_of<IngestTask>(dataset_.task).pack_targets(packed, std::move(labels), index_.plan);
        if (!full_labels.values.empty()) packed.original_mask = std::move(full_labels);
        for (std::string& loss : losses) loss = concat(files.name, ": ", loss);
        writer.add(i, packed, losses);
      } catch (const std::bad_alloc&) {
        fail(files.name, ": ", too_large_for_memory(files));
      }
      cluster_.progress();
      progress_.update(++cases_done_ * cluster_.size(), cases_to_do_ * cluster_.size());
    }
    return writer.finish();
  }

  Cluster& cluster_;
  const Dataset& dataset_;
  const Survey& survey_;
  const StoreIndex& index_;
  CaseLoader loader_;
  std::size_t first_row_;
  std::vector<CaseRow> rows_;
  Warnings warnings_;
  Progress progress_{"packing", "cases"};
  std::int64_t cases_done_ = 0;
  std::int64_t cases_to_do_ = 0;
};

}  // namespace

void write_store(Cluster& cluster, const Dataset& dataset, const Survey& survey, StoreIndex& index,
                 const PackOptions& options, const std::set<std::string>& finished) {
  auto [rows, losses] =
      Packer(cluster, dataset, survey, index, options.reading).write_shards(finished);
  heed(losses, options.is_strict, options.dataset.path);
  std::ranges::copy_backward(rows, index.rows.end());
  std::ranges::move(losses, std::back_inserter(index.warnings));
  cluster.on_root([&] { write_index(index); });
  const int first_shard = rows.front().shard;
  cluster.together([&] {
    for (int shard = first_shard + cluster.rank();
         is_remote(index.folder) && shard < index.shard_count(); shard += cluster.size()) {
      try {
        index.storage->remove(shard_note_name(shard));
      } catch (const Error&) {
        return;  // they do no harm, and the right to write need not include that to delete
      }
      cluster.progress();
    }
  });
}

}  // namespace voxtrain
