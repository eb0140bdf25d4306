#include "voxtrain/pack/pack.hpp"

#include <algorithm>
#include <set>

#include "assign_folds.hpp"
#include "bad_cases.hpp"
#include "read_dataset.hpp"
#include "survey.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/cluster/folder_lock.hpp"
#include "voxtrain/cluster/shared_doubts.hpp"
#include "write_shards.hpp"

namespace voxtrain {
namespace {

/// Only an empty folder or an unfinished store may be written to.
void check_destination(const Path& store, Storage& storage) {
  const auto files = storage.list();
  require(
      !files.contains(index_name), store.string(),
      ": is already a finished store; choose another folder, remove this one first, or give --add");
  for (const auto& [name, bytes] : files) {
    require(name.starts_with("shard-"), store.string(), ": already holds ", name,
            "; choose an empty folder for the store");
  }
}

/// Where no case has its geometry, none is the odd one out. Returns whether that is so.
bool all_lack_geometry(Survey& survey) {
  std::set<std::string> lacking;
  for (const Doubt& doubt : survey.doubts) {
    if (is_about_geometry(doubt)) lacking.insert(doubt.cases.front());
  }
  if (lacking.empty() || lacking.size() < survey.cases.size()) return false;
  expect_geometry(survey.doubts, {.source = {.lacks_geometry = true}});
  return true;
}

/// See `SourcePlan::units`. A picture without a spacing does not go with those that have one.
std::string settle_units(const Dataset& dataset, Survey& survey, const Reading& reading) {
  Doubts lacking;
  for (const CaseFacts& facts : survey.cases) {
    if (!facts.is_picture) return "";
    const CaseFiles& files = dataset.cases[facts.index];
    if (is_in_pixels(true, facts.spacing, reading))
      lacking.emplace_back(no_pixel_spacing(files.images.front())).cases = {files.name};
  }
  if (reading.counts_pixels || lacking.size() == survey.cases.size()) return "px";
  if (!reading.needs_pixel_spacing) append(survey.doubts, lacking);
  return "mm";
}

Doubts doubts_about_peaks(const Survey& survey) {
  Doubts doubts;
  for (std::size_t i = 0; i < survey.peaks.size(); ++i) {
    if (const double divisor = divisor_for(survey.peaks[i]); divisor != 1)
      doubts.push_back(doubt_of({}, Doubt::odd_case, "channel ", i, " (", survey.channels[i],
                                ") reaches ", survey.peaks[i],
                                ", which 16 bits cannot hold; all cases are divided by ", divisor,
                                ", and so will scans to predict be"));
  }
  return doubts;
}

DataPlan plan_for(const Dataset& dataset, const Survey& survey, const PackOptions& options) {
  DataPlan plan = plan_dataset(dataset, survey, options.spacing);
  plan.source = source_plan_of(options.reading);
  plan.source.joins_datasets = !options.dataset.others.empty();
  if (options.channels.empty()) return plan;
  require(options.channels.size() == plan.channels.size(), options.dataset.path.string(), ": has ",
          counted(std::ssize(plan.channels), "channel"), ", and the model of --plan-from ",
          options.channels.size(), "; give it those, or only the model's --spacing");
  for (std::size_t i = 0; i < plan.channels.size(); ++i) {
    const std::string& own = plan.channels[i].name;
    const auto is_named_so = [&](const ChannelPlan& channel) {
      return plain_name(channel.name) == plain_name(own);
    };
    require(is_named_so(options.channels[i]) ||
                (std::ranges::none_of(options.channels, is_named_so) &&
                 plan.channels[i].normalisation == options.channels[i].normalisation) ||
                (!normalisation_named(own) && !is_suv(own) &&
                 options.channels[i].name.starts_with("channel ")),
            options.dataset.path.string(), ": its channel ", i, " is ", own,
            ", and that of the model of --plan-from ", options.channels[i].name,
            "; give the model's channels in their order, or only its --spacing");
  }
  plan.channels = options.channels;
  return plan;
}

}  // namespace

StoreIndex pack(Cluster& cluster, const PackOptions& options) {
  const auto storage =
      cluster.together([&] { return open_storage(options.store, cluster.deadline()); });
  cluster.on_root([&] { check_destination(options.store, *storage); });
  const Dataset dataset = read_dataset(cluster, options.dataset, options.reading);
  // Before the cases are read, which may take hours.
  if (std::ranges::any_of(dataset.doubts, [&](const Doubt& doubt) {
        return options.scrutiny.finds_harm_in(doubt);
      }))
    heed(dataset.doubts, options.scrutiny, options.dataset.path);
  Survey survey = survey_dataset(cluster, dataset, options.reading);
  const bool lacks_geometry = all_lack_geometry(survey);
  const std::string units = settle_units(dataset, survey, options.reading);
  reject_harmful(dataset, survey, options.scrutiny);
  if (!survey.cases.empty())
    reject_oversized(cluster, dataset, survey, options.spacing.value_or(usual_spacing(survey)),
                     options.spacing || traits_of(dataset.task).is_dense);
  StoreIndex index{.folder = options.store,
                   .storage = storage,
                   .skipped = problems_for_the_record(dataset, survey),
                   .fingerprints = {survey.layout}};
  Doubts doubts = dataset.doubts;
  cluster.together([&] {
    check_problems(survey, options);
    index.plan = plan_for(dataset, survey, options);
    index.plan.source.lacks_geometry = lacks_geometry;
    index.plan.source.units = units;
    append(doubts, assign_folds(index, dataset, append_cases(index, dataset, survey)));
  });
  for (const Doubts& more : {doubts_about_peaks(survey), audit_store(index), survey.doubts})
    append(doubts, more);
  heed(doubts, options.scrutiny, options.dataset.path);
  std::vector<std::string> columns;
  for (const auto& [name, cells] : index.columns) columns.push_back(name);
  if (!columns.empty())
    note("the store keeps each case's ", join(columns, ", "), ", for scores with --by");
  index.doubts = for_the_record(doubts);

  Packed cases;
  for (const CaseFacts& facts : survey.cases) cases.emplace_back(cases.size(), facts);
  index.identity = identity_for(to_json_text(index.plan), index, cases);
  place_new_rows(index, 0);
  if (has_groups(dataset.cases)) {
    for (const CaseFacts& facts : survey.cases)
      index.groups.push_back(group_hash(dataset.cases[facts.index]));
    key_groups(index, GroupKey::of_user(cluster));
  }

  std::optional<FolderLock> lock;
  cluster.on_root([&] {
    if (!is_remote(options.store)) lock.emplace(options.store);
    check_destination(options.store, *storage);
  });
  write_cases(cluster, index, dataset, cases, options);
  publish_index(cluster, index, std::nullopt, 0);
  return index;
}

}  // namespace voxtrain
