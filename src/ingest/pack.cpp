#include "voxtrain/ingest/pack.hpp"

#include <algorithm>
#include <set>

#include "voxtrain/base/log.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/cluster/folder_lock.hpp"
#include "voxtrain/ingest/folds.hpp"
#include "voxtrain/ingest/survey.hpp"

namespace voxtrain {
namespace {

/// Only an empty folder or an unfinished store may be written to.
/// Returns the shards that are there.
std::vector<std::string> check_destination(const Path& store, Storage& storage) {
  const auto files = storage.list();
  require(!files.contains(index_name), store.string(),
          ": is already a finished store; choose another folder, or remove this one first");
  std::vector<std::string> shards;
  for (const auto& [name, bytes] : files) {
    require(name.starts_with("shard-"), store.string(), ": already holds ", name,
            "; choose an empty folder for the store");
    shards.push_back(name);
  }
  return shards;
}

/// A case in the wrong units only shows beside the others, as one too large at their spacing.
void reject_oversized(const Dataset& dataset, Survey& survey, const PackOptions& options) {
  if (survey.cases.empty()) return;
  const Spacing spacing = options.spacing.value_or(usual_spacing(survey));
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

void check_problems(const Dataset& dataset, const Survey& survey, const PackOptions& options) {
  const std::string list = list_problems(survey.problems);
  require(!survey.cases.empty(), options.dataset.path.string(), ": has no good case, and ", list);
  require(dataset.labels.size() > 1, options.dataset.path.string(),
          ": its masks are all background; label some voxels");
  if (survey.problems.empty()) return;
  require(options.skip_bad, options.dataset.path.string(), ": has ", list,
          "\nCorrect them, or leave them out with --skip-bad.");
  warn("leaving out ", list);
}

/// Runs of cases, which do not depend on the number of ranks. By default there are about 32, so
/// that ranks can share a small dataset, but none is tiny or over 1 GiB.
void assign_shards(StoreIndex& index, std::optional<std::int64_t> shard_bytes) {
  const std::int64_t most =
      shard_bytes.value_or(std::clamp<std::int64_t>(index.total_bytes() / 32, 4 << 20, 1 << 30));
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
  std::vector<const CaseFiles*> cases;
  for (const CaseFacts& facts : survey.cases) {
    const CaseFiles& files = dataset.cases[facts.index];
    cases.push_back(&files);
    if (dataset.classifies)
      index.classes.push_back(
          std::ranges::find(dataset.labels, files.class_name, &LabelPlan::name)->value);
    index.names.push_back(files.name);
    index.rows.push_back({.geometry = geometry_of(files.images.front(), facts.extent, facts.box,
                                                  facts.spacing, index.plan.spacing)});
  }
  assign_folds(index, dataset, cases);
  assign_shards(index, options.shard_bytes);

  Random identity = Random(0).fork(to_json_text(index.plan));
  for (std::size_t i = 0; i < index.rows.size(); ++i) {
    identity = identity.fork(index.names[i])
                   .fork(survey.cases[i].content)
                   .fork(index.rows[i].trains_in)
                   .fork(index.rows[i].validates_in);
  }
  for (const std::uint8_t label : index.classes) identity = identity.fork(label);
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

/// The rows of a shard that an interrupted `pack` finished.
std::vector<CaseRow> finished_rows(const StoreIndex& index, const ShardRange& range) {
  const Path path = index.folder / shard_name(range.shard);
  const StoreIndex own = read_shard_index(index, range.shard);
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
  Packer(Cluster& cluster, const Dataset& dataset, const Survey& survey, const StoreIndex& index,
         Regrid regrid)
      : cluster_(cluster),
        dataset_(dataset),
        survey_(survey),
        index_(index),
        loader_(dataset, regrid) {}

  /// Collective. Returns every case's row.
  std::vector<CaseRow> write_shards(const std::set<std::string>& finished) {
    std::vector<CaseRow> rows;
    std::vector<int> missing;
    cluster_.together([&] {
      for (int shard = cluster_.rank(); shard < index_.shard_count(); shard += cluster_.size()) {
        if (finished.contains(shard_name(shard))) {
          std::ranges::copy(finished_rows(index_, range_of(index_, shard)),
                            std::back_inserter(rows));
        } else {
          missing.push_back(shard);
        }
        cluster_.progress();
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
      auto [scan, labels] = loader_.load(files);
      PackedCase packed = prepare_image(std::move(scan), files.images.front(), index_.plan);
      if (index_.has_masks()) add_labels(packed, std::move(labels), index_.plan);
      writer.add(i, packed);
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
  Progress progress_{"packing", "cases"};
  std::int64_t cases_done_ = 0;
  std::int64_t cases_to_do_ = 0;
};

}  // namespace

StoreIndex pack(Cluster& cluster, const PackOptions& options) {
  const auto storage =
      cluster.together([&] { return open_storage(options.store, cluster.deadline()); });
  cluster.on_root([&] { check_destination(options.store, *storage); });
  const Dataset dataset = read_dataset(cluster, options.dataset);
  Survey survey = survey_dataset(cluster, dataset, options.regrid);
  StoreIndex index = cluster.together([&] {
    reject_oversized(dataset, survey, options);
    check_problems(dataset, survey, options);
    return plan_store(dataset, survey, options);
  });

  std::optional<FolderLock> lock;
  const std::vector<std::string> finished = cluster.from_root([&] {
    if (!is_remote(options.store)) lock.emplace(options.store);
    return check_destination(options.store, *storage);
  });
  index.storage = storage;
  index.rows = Packer(cluster, dataset, survey, index, options.regrid)
                   .write_shards({finished.begin(), finished.end()});
  cluster.on_root([&] { write_index(index); });
  cluster.together([&] {
    for (int shard = cluster.rank(); is_remote(index.folder) && shard < index.shard_count();
         shard += cluster.size()) {
      try {
        storage->remove(shard_note_name(shard));
      } catch (const Error&) {
        return;  // they do no harm, and the right to write need not include that to delete
      }
      cluster.progress();
    }
  });
  return index;
}

}  // namespace voxtrain
