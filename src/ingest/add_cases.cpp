// `pack --add`. New shards go beside the old ones, and count only once the index is replaced.
#include <algorithm>
#include <map>

#include "packing.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/folder_lock.hpp"
#include "voxtrain/ingest/folds.hpp"

namespace voxtrain {
namespace {

/// Takes the store's own cases out of the dataset. An older store learns their groups on the way.
void keep_new_cases(Dataset& dataset, StoreIndex& index) {
  std::map<std::string, std::size_t> rows;
  for (const std::string& name : index.names) rows.emplace(name, rows.size());
  const bool lacks_groups = index.groups.empty();
  index.groups.resize(index.rows.size());
  const std::size_t known = std::erase_if(dataset.cases, [&](const CaseFiles& files) {
    const auto found = rows.find(files.name);
    if (found != rows.end() && lacks_groups) index.groups[found->second] = group_hash(files);
    return found != rows.end();
  });
  if (known > 0)
    note("the store has ", counted(static_cast<std::int64_t>(known), "case"),
         " of these names already; they stay as they were packed, and are not read");
  if (lacks_groups && known < rows.size() &&
      std::ranges::any_of(
          dataset.cases, [](const CaseFiles& files) { return !files.group.empty(); }))
    dataset.warnings.push_back(index.folder.string() +
                               ": does not record its cases' groups, so a new case may fall in "
                               "another fold than its patient's "
                               "earlier ones; list those too, with their groups");
}

/// A warning begins with the names of its cases.
Warnings audit_new_cases(const StoreIndex& index, std::size_t first) {
  if (index.fingerprints.hashes.empty()) return {};
  const std::span added = std::span(index.names).subspan(first);
  const std::set names(added.begin(), added.end());
  Warnings warnings = audit_store(index);
  std::erase_if(warnings, [&](const std::string& warning) {
    return std::ranges::none_of(
        split(warning.substr(0, warning.find(": ")), ','),
        [&](const std::string& name) { return names.contains(trimmed(name)); });
  });
  return warnings;
}

void extend_index(StoreIndex& index, const Dataset& dataset, const Survey& survey,
                  const PackOptions& options) {
  require(survey.cases.front().is_picture == index.plan.are_pictures, options.dataset.path.string(),
          index.plan.are_pictures ? ": has volumes" : ": has 2-D images",
          ", unlike the store; pack them apart");
  const Edition before =
      index.earlier.emplace_back(Edition{index.identity, index.rows.size(), index.warnings.size()});
  std::ranges::copy(dataset.warnings, std::back_inserter(index.warnings));
  extend_folds(index, dataset, append_cases(index, dataset, survey));
  std::ranges::move(audit_new_cases(index, before.cases), std::back_inserter(index.warnings));
  std::ranges::copy(survey.warnings, std::back_inserter(index.warnings));

  // What was left out before may have been mended, or be as bad as it was.
  const std::set names(index.names.begin(), index.names.end());
  std::erase_if(index.skipped, [&](const std::string& problem) {
    return names.contains(problem.substr(0, problem.find(": "))) ||
           std::ranges::binary_search(survey.problems, problem);
  });
  std::ranges::copy(survey.problems, std::back_inserter(index.skipped));
  assign_shards(index, before.cases, options.shard_bytes);
  index.identity = identity_for(before.identity, index, survey);
}

}  // namespace

StoreIndex add_cases(Cluster& cluster, PackOptions options) {
  std::optional<FolderLock> lock;
  cluster.on_root([&] {
    if (!is_remote(options.store) && std::filesystem::exists(options.store / index_name))
      lock.emplace(options.store);
  });
  StoreIndex index = read_index(cluster, options.store);
  options.dataset.plan = &index.plan;
  options.dataset.is_unlabelled = options.dataset.is_unlabelled || is_pretraining(index.task());
  options.reading.resamples = options.reading.resamples || index.plan.resamples_channels;
  Dataset dataset = read_dataset(cluster, options.dataset, options.reading);
  keep_new_cases(dataset, index);
  if (dataset.cases.empty() && dataset.problems.empty()) {
    note("there is no new case to add");
    return index;
  }

  Survey survey = survey_dataset(cluster, dataset, options.reading);
  reject_oversized(cluster, dataset, survey, index.plan.spacing, true);
  const auto old_warnings = std::ssize(index.warnings);
  cluster.together([&] {
    check_problems(survey, options);
    extend_index(index, dataset, survey, options);
  });
  heed({index.warnings.begin() + old_warnings, index.warnings.end()}, options.is_strict,
       options.dataset.path);
  write_store(cluster, dataset, survey, index, options, {});
  note("added ", counted(std::ssize(survey.cases), "case"));
  return index;
}

}  // namespace voxtrain
