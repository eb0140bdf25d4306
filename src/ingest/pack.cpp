#include "voxtrain/ingest/pack.hpp"

#include <algorithm>
#include <set>

#include "ingest_task.hpp"
#include "packing.hpp"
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
  require(
      !files.contains(index_name), store.string(),
      ": is already a finished store; choose another folder, remove this one first, or give --add");
  std::vector<std::string> shards;
  for (const auto& [name, bytes] : files) {
    require(name.starts_with("shard-"), store.string(), ": already holds ", name,
            "; choose an empty folder for the store");
    shards.push_back(name);
  }
  return shards;
}

/// Everything but where the cases' tables will lie.
StoreIndex plan_store(const Dataset& dataset, const Survey& survey, const PackOptions& options) {
  StoreIndex index{.folder = options.store,
                   .plan = plan_dataset(dataset, survey, options.spacing),
                   .skipped = survey.problems,
                   .warnings = dataset.warnings,
                   .fingerprints = {survey.layout}};
  const std::vector<const CaseFiles*> cases = append_cases(index, dataset, survey);
  assign_folds(index, dataset, cases);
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
  assign_shards(index, 0, options.shard_bytes);
  index.identity = identity_for(to_json_text(index.plan), index, survey);
  return index;
}

}  // namespace

StoreIndex pack(Cluster& cluster, const PackOptions& options) {
  const auto storage =
      cluster.together([&] { return open_storage(options.store, cluster.deadline()); });
  cluster.on_root([&] { check_destination(options.store, *storage); });
  const Dataset dataset = read_dataset(cluster, options.dataset, options.reading);
  Survey survey = survey_dataset(cluster, dataset, options.reading);
  if (!survey.cases.empty())
    reject_oversized(cluster, dataset, survey, options.spacing.value_or(usual_spacing(survey)),
                     options.spacing || part_of<IngestTask>(dataset.task).keeps_usual_spacing());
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
  write_store(cluster, dataset, survey, index, options, {finished.begin(), finished.end()});
  return index;
}

}  // namespace voxtrain
