#include "voxtrain/ingest/pack.hpp"

#include <algorithm>
#include <set>

#include "ingest_task.hpp"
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
void reject_oversized(Cluster& cluster, const Dataset& dataset, Survey& survey,
                      const PackOptions& options) {
  if (survey.cases.empty()) return;
  const Spacing spacing = options.spacing.value_or(usual_spacing(survey));
  const std::vector<std::string> problems = cluster.from_root([&] {
    std::vector<std::string> found(dataset.cases.size());
    for (const CaseFacts& facts : survey.cases) {
      const CaseFiles& files = dataset.cases[facts.index];
      const Path& file = files.images.front();
      try {
        const CaseGeometry geometry =
            geometry_of(file, facts.extent, facts.box, facts.spacing, spacing);
        if (options.spacing || part_of<IngestTask>(dataset.task).keeps_usual_spacing())
          check_room_for(geometry, dataset.channels.size(), file);
      } catch (const Error& error) {
        found[facts.index] = concat(files.name, ": ", error.what());
      }
    }
    return found;
  });
  std::ranges::copy_if(problems, std::back_inserter(survey.problems),
                       [](const std::string& problem) { return !problem.empty(); });
  std::erase_if(survey.cases,
                [&](const CaseFacts& facts) { return !problems[facts.index].empty(); });
}

void check_problems(const Survey& survey, const PackOptions& options) {
  const std::string list = list_problems(survey.problems);
  require(!survey.cases.empty(), options.dataset.path.string(), ": has no good case, and ", list);
  require(survey.layout.labels != 1, options.dataset.path.string(),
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
                   .skipped = survey.problems,
                   .warnings = dataset.warnings,
                   .fingerprints = {survey.layout}};
  std::vector<const CaseFiles*> cases;
  for (const CaseFacts& facts : survey.cases) {
    const CaseFiles& files = dataset.cases[facts.index];
    cases.push_back(&files);
    part_of<IngestTask>(dataset.task).index_targets(index, files);
    index.names.push_back(files.name);
    index.fingerprints.hashes.push_back(facts.hash);
    std::ranges::copy(survey.measures.at(facts.index),
                      std::back_inserter(index.fingerprints.measures));
    index.rows.push_back({.geometry = geometry_of(files.images.front(), facts.extent, facts.box,
                                                  facts.spacing, index.plan.spacing)});
  }
  assign_folds(index, dataset, cases);
  index.groups = group_numbers(cases);
  for (std::size_t i = 0; i < survey.peaks.size(); ++i) {
    if (const double divisor = divisor_for(survey.peaks[i]); divisor != 1)
      index.warnings.push_back(concat("channel ", i, " (", survey.channels[i], ") reaches ",
                                      survey.peaks[i],
                                      ", which 16 bits cannot hold; all cases are "
                                      "divided by ",
                                      divisor, ", and so will scans to predict be"));
  }
  std::ranges::move(audit_store(index), std::back_inserter(index.warnings));
  std::ranges::copy(survey.warnings, std::back_inserter(index.warnings));
  assign_shards(index, options.shard_bytes);

  Random identity = Random(0).fork(to_json_text(index.plan));
  for (std::size_t i = 0; i < index.rows.size(); ++i) {
    identity = identity.fork(index.names[i])
                   .fork(survey.cases[i].content)
                   .fork(index.rows[i].trains_in)
                   .fork(index.rows[i].validates_in);
  }
  for (const std::uint8_t label : index.classes) identity = identity.fork(label);
  if (!index.answers.empty()) identity = identity.fork(checksum(index.answers));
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
        loader_(dataset, reading) {}

  /// Collective. Returns every case's row, and what was found in resampling them.
  std::pair<std::vector<CaseRow>, Warnings> write_shards(const std::set<std::string>& finished) {
    std::vector<int> missing;
    Warnings damaged;
    cluster_.together([&] {
      for (int shard = cluster_.rank(); shard < index_.shard_count(); shard += cluster_.size()) {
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
    if (const auto kept = index_.shard_count() - std::ssize(missing); kept > 0)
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
      const CaseFiles& files = dataset_.cases[survey_.cases[i].index];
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
  std::vector<CaseRow> rows_;
  Warnings warnings_;
  Progress progress_{"packing", "cases"};
  std::int64_t cases_done_ = 0;
  std::int64_t cases_to_do_ = 0;
};

}  // namespace

StoreIndex pack(Cluster& cluster, const PackOptions& options) {
  const auto storage =
      cluster.together([&] { return open_storage(options.store, cluster.deadline()); });
  cluster.on_root([&] { check_destination(options.store, *storage); });
  const Dataset dataset = read_dataset(cluster, options.dataset, options.reading);
  Survey survey = survey_dataset(cluster, dataset, options.reading);
  reject_oversized(cluster, dataset, survey, options);
  StoreIndex index = cluster.together([&] {
    check_problems(survey, options);
    return plan_store(dataset, survey, options);
  });
  heed(index.warnings, options.is_strict, options.dataset.path);

  std::optional<FolderLock> lock;
  const std::vector<std::string> finished = cluster.from_root([&] {
    if (!is_remote(options.store)) lock.emplace(options.store);
    return check_destination(options.store, *storage);
  });
  index.storage = storage;
  auto [rows, losses] = Packer(cluster, dataset, survey, index, options.reading)
                            .write_shards({finished.begin(), finished.end()});
  heed(losses, options.is_strict, options.dataset.path);
  index.rows = std::move(rows);
  std::ranges::move(losses, std::back_inserter(index.warnings));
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
