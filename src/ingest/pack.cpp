#include "voxtrain/ingest/pack.hpp"

#include <algorithm>

#include "voxtrain/base/log.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/cluster/folder_lock.hpp"
#include "voxtrain/ingest/folds.hpp"
#include "voxtrain/ingest/survey.hpp"

namespace voxtrain {
namespace {

/// Only an empty folder or an unfinished store may be written to.
void check_destination(const Path& store) {
  if (!std::filesystem::exists(store)) return;
  require(!std::filesystem::exists(index_path(store)), store.string(),
          ": is already a finished store; choose another folder, or remove this one first");
  for (const Path& entry : list_folder(store)) {
    require(entry.filename().string().starts_with("shard-"), store.string(), ": already holds ",
            entry.filename().string(), "; choose an empty folder for the store");
  }
}

/// A case in the wrong units only shows beside the others, as one too large at their spacing.
void reject_oversized(const Dataset& dataset, Survey& survey, const PackOptions& options) {
  if (survey.cases.empty()) return;
  const Spacing spacing = plan_dataset(dataset, survey, options.spacing).spacing;
  std::erase_if(survey.cases, [&](const CaseFacts& facts) {
    const CaseFiles& files = dataset.cases[facts.index];
    try {
      geometry_of(files.images.front(), facts.extent, facts.box, facts.spacing, spacing);
      return false;
    } catch (const Error& error) {
      survey.problems.push_back(concat(files.name, ": ", error.what()));
      return true;
    }
  });
}

void check_problems(const Survey& survey, const PackOptions& options) {
  const std::string list = list_problems(survey.problems);
  require(!survey.cases.empty(), options.dataset.string(), ": has no good case, and ", list);
  if (survey.problems.empty()) return;
  require(options.skip_bad, options.dataset.string(), ": has ", list,
          "\nCorrect them, or leave them out with --skip-bad.");
  warn("leaving out ", list);
}

/// Runs of cases, which do not depend on the number of ranks. By default there are about 32, so
/// that ranks can share a small dataset, but none is tiny or over 1 GiB.
void assign_shards(StoreIndex& index, std::optional<std::int64_t> shard_bytes) {
  std::int64_t total = 0;
  for (std::size_t i = 0; i < index.rows.size(); ++i) total += index.case_bytes(i);
  const std::int64_t most =
      shard_bytes.value_or(std::clamp<std::int64_t>(total / 32, 4 << 20, 1 << 30));
  int shard = 0;
  std::int64_t filled = 0;
  for (std::size_t i = 0; i < index.rows.size(); ++i) {
    if (filled > 0 && filled + index.case_bytes(i) > most) {
      ++shard;
      filled = 0;
    }
    index.rows[i].shard = shard;
    filled += index.case_bytes(i);
  }
}

/// Everything but where the cases' tables will lie.
StoreIndex plan_store(const Dataset& dataset, const Survey& survey, const PackOptions& options) {
  StoreIndex index{.folder = options.store,
                   .plan = plan_dataset(dataset, survey, options.spacing),
                   .skipped = survey.problems};
  for (const CaseFacts& facts : survey.cases) {
    const CaseFiles& files = dataset.cases[facts.index];
    index.names.push_back(files.name);
    index.rows.push_back({.geometry = geometry_of(files.images.front(), facts.extent, facts.box,
                                                  facts.spacing, index.plan.spacing)});
  }
  assign_folds(index, dataset.splits, options.dataset / "splits_final.json");
  assign_shards(index, options.shard_bytes);

  Random identity = Random(0).fork(to_json_text(index.plan));
  for (std::size_t i = 0; i < index.rows.size(); ++i) {
    identity = identity.fork(index.names[i])
                   .fork(survey.cases[i].content)
                   .fork(index.rows[i].trains_in)
                   .fork(index.rows[i].validates_in);
  }
  index.identity = concat(std::hex, identity.bits());
  return index;
}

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

/// The rows of a shard that an interrupted `pack` finished; none if it is not there.
std::vector<CaseRow> finished_rows(const StoreIndex& index, const ShardRange& range) {
  const Path path = shard_path(index.folder, range.shard);
  if (!std::filesystem::exists(path)) return {};
  const StoreIndex own = read_shard_index(index.folder, range.shard);
  require(own.identity == index.identity &&
              std::ranges::equal(
                  own.names, std::span(index.names).subspan(range.first, range.last - range.first)),
          path.string(),
          ": was packed from other data or with other options; choose another folder, or remove "
          "this unfinished store");
  return own.rows;
}

class Packer {
 public:
  Packer(Cluster& cluster, const Dataset& dataset, const Survey& survey, const StoreIndex& index)
      : cluster_(cluster), dataset_(dataset), survey_(survey), index_(index) {}

  /// Collective. Returns every case's row.
  std::vector<CaseRow> write_shards() {
    std::vector<CaseRow> rows;
    std::vector<int> missing;
    cluster_.together([&] {
      for (int shard = cluster_.rank(); shard < index_.shard_count(); shard += cluster_.size()) {
        const std::vector<CaseRow> kept = finished_rows(index_, range_of(index_, shard));
        rows.insert(rows.end(), kept.begin(), kept.end());
        if (kept.empty()) missing.push_back(shard);
      }
    });
    missing = cluster_.gather(missing);
    std::ranges::sort(missing);
    if (const auto kept = index_.shard_count() - std::ssize(missing); kept > 0)
      note("keeping ", counted(kept, "finished shard"));

    std::vector<ShardRange> mine;
    for (std::size_t turn = cluster_.rank(); turn < missing.size(); turn += cluster_.size()) {
      mine.push_back(range_of(index_, missing[turn]));
      cases_to_do_ += static_cast<std::int64_t>(mine.back().last - mine.back().first);
    }
    cluster_.together([&] {
      for (const ShardRange& range : mine)
        std::ranges::copy(write_shard(range), std::back_inserter(rows));
    });
    rows = cluster_.gather(rows);
    std::ranges::stable_sort(rows, {}, &CaseRow::shard);
    return rows;
  }

 private:
  std::vector<CaseRow> write_shard(const ShardRange& range) {
    ShardWriter writer(index_, range.shard);
    for (std::size_t i = range.first; i < range.last; ++i) {
      const CaseFiles& files = dataset_.cases[survey_.cases[i].index];
      Warnings already_given;
      Scan scan = read_images(files, static_cast<int>(dataset_.channels.size()), already_given);
      Volume<Label> labels = read_labels(files, scan.grid, dataset_.labels);
      PackedCase packed = prepare_image(std::move(scan), files.images.front(), index_.plan);
      add_labels(packed, std::move(labels));
      writer.add(files.name, index_.rows[i], packed);
      cluster_.progress();
      progress_.update(++cases_done_ * cluster_.size(), cases_to_do_ * cluster_.size());
    }
    return writer.finish();
  }

  Cluster& cluster_;
  const Dataset& dataset_;
  const Survey& survey_;
  const StoreIndex& index_;
  Progress progress_{"packing", "cases"};
  std::int64_t cases_done_ = 0;
  std::int64_t cases_to_do_ = 0;
};

}  // namespace

StoreIndex pack(Cluster& cluster, const PackOptions& options) {
  cluster.on_root([&] { check_destination(options.store); });
  const Dataset dataset = read_dataset(cluster, options.dataset);
  Survey survey = survey_dataset(cluster, dataset);
  StoreIndex index = cluster.together([&] {
    reject_oversized(dataset, survey, options);
    check_problems(survey, options);
    return plan_store(dataset, survey, options);
  });

  std::optional<FolderLock> lock;
  cluster.on_root([&] {
    lock.emplace(options.store);
    check_destination(options.store);
  });
  index.rows = Packer(cluster, dataset, survey, index).write_shards();
  cluster.on_root([&] { write_index(index); });
  return index;
}

}  // namespace voxtrain
