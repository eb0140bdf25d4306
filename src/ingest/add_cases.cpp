// `pack --add`. New shards go beside the old ones, and count only once the index is replaced.
#include <algorithm>
#include <map>

#include "packing.hpp"
#include "voxtrain/base/floats.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/folder_lock.hpp"
#include "voxtrain/ingest/folds.hpp"

namespace voxtrain {
namespace {

/// Takes the store's own cases out of the dataset. Those without a group learn it on the way.
void keep_new_cases(Dataset& dataset, StoreIndex& index) {
  std::map<std::string, std::size_t> unlisted;
  for (const std::string& name : index.names) unlisted.emplace(name, unlisted.size());
  index.groups.resize(index.rows.size());
  const std::size_t known = std::erase_if(dataset.cases, [&](const CaseFiles& files) {
    const auto found = unlisted.extract(files.name);
    if (found && index.groups[found.mapped()] == 0)
      index.groups[found.mapped()] = group_hash(files);
    return !found.empty();
  });
  if (known > 0)
    note("the store has ", counted(static_cast<std::int64_t>(known), "case"),
         " of these names already; they stay as they were packed, and are not read. If they are "
         "other scans, name them in a manifest's `case` column");
  const auto ungrouped = std::ranges::count_if(
      unlisted, [&](const auto& entry) { return index.groups[entry.second] == 0; });
  if (ungrouped > 0 && std::ranges::any_of(dataset.cases, [](const CaseFiles& files) {
        return !files.group.empty();
      }))
    dataset.warnings.push_back(concat(index.folder.string(), ": has no group for ",
                                      counted(ungrouped, "case"),
                                      ", so a new case may fall in another fold than its "
                                      "patient's earlier ones; list those too, with their groups"));
}

/// A manifest puts folders before all its cases' names once two files are called alike.
void refuse_renamed(const StoreIndex& index, const Dataset& dataset, const Survey& survey,
                    const Path& source) {
  std::multimap<std::uint64_t, std::size_t> rows;
  for (const std::uint64_t hash : index.fingerprints.hashes) rows.emplace(hash, rows.size());
  for (const CaseFacts& facts : survey.cases) {
    const std::string& name = dataset.cases[facts.index].name;
    for (auto [twin, end] = rows.equal_range(facts.hash); twin != end; ++twin) {
      const std::string& stored = index.names[twin->second];
      require(!name.ends_with('_' + stored) && !stored.ends_with('_' + name), source.string(),
              ": its case ", name, " is the scan that the store has as ", stored,
              "; give a manifest a `case` column, with the store's names for the cases it has");
    }
  }
}

void check_peaks(const DataPlan& plan, const Survey& survey, const Path& source) {
  for (std::size_t i = 0; i < survey.peaks.size(); ++i) {
    const double limit = largest_half * plan.channels[i].deviation;
    require(survey.peaks[i] <= limit, source.string(), ": its channel ", i, " reaches ",
            survey.peaks[i], ", and the store holds no more than ", limit,
            "; check the units, or pack all the cases anew");
  }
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

void extend_index(StoreIndex& index, const Dataset& dataset, const Survey& survey, bool has_folds,
                  const PackOptions& options) {
  require(survey.cases.front().is_picture == index.plan.are_pictures, options.dataset.path.string(),
          index.plan.are_pictures ? ": has volumes" : ": has 2-D images",
          ", unlike the store; pack them apart");
  refuse_renamed(index, dataset, survey, options.dataset.path);
  check_peaks(index.plan, survey, options.dataset.path);
  const Edition before =
      index.earlier.emplace_back(Edition{index.identity, index.rows.size(), index.warnings.size()});
  std::ranges::copy(dataset.warnings, std::back_inserter(index.warnings));
  extend_folds(index, dataset, append_cases(index, dataset, survey), has_folds);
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
  const bool has_folds = std::ranges::any_of(
      dataset.cases, [](const CaseFiles& files) { return files.fold.has_value(); });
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
    extend_index(index, dataset, survey, has_folds, options);
  });
  heed({index.warnings.begin() + old_warnings, index.warnings.end()}, options.is_strict,
       options.dataset.path);
  write_store(cluster, dataset, survey, index, options, {});
  note("added ", counted(std::ssize(survey.cases), "case"));
  return index;
}

}  // namespace voxtrain
