#include "folds.hpp"

#include "folds_folder.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/report/page.hpp"
#include "voxtrain/scores/score_files.hpp"
#include "voxtrain/scores/scores_json.hpp"

namespace voxtrain {
namespace {

/// Collective.
TrainOptions options_of_fold(Cluster& crew, TrainOptions options, const std::vector<int>& folds,
                             int fold, double seconds_so_far) {
  const FoldsFolder folder{options.run};
  const std::string sibling = crew.from_root([&] {
    const std::optional<Settings> begun = folder.settings(folds);
    return begun ? to_json_text(*begun) : "";
  });
  if (!sibling.empty()) options.sibling = parse_settings(sibling, folder.path.string());
  options.choices.fold = fold;
  options.run = folder.run_of(fold).path;
  if (!options.backup.empty()) options.backup /= options.run.filename();
  if (options.stop_after_seconds) *options.stop_after_seconds -= seconds_so_far;
  return options;
}

/// Returns the model to start from: the one that was given, or else the one that it began with.
std::string open_folder(const FoldsFolder& folder, const std::vector<int>& folds,
                        const Path& init_from, bool accepts_changes) {
  const RunFolder place{folder.path};
  require(!std::filesystem::exists(place.results()) && !std::filesystem::exists(place.checkpoint()),
          place.path.string(), ": is one fold's run; choose another folder for --fold each");
  make_folder(folder.path);
  const std::string given = init_from.empty() ? Path() : std::filesystem::absolute(init_from);
  if (const auto record = folder.record(); record && folder.settings(folds)) {
    std::error_code absent;
    require(given.empty() || record->init_from.empty() || accepts_changes ||
                !std::filesystem::exists(record->init_from, absent) ||
                std::filesystem::equivalent(given, record->init_from, absent),
            folder.path.string(), ": was started from ", record->init_from,
            "; choose another run folder, or give --accept-changes to start its other folds from ",
            given);
    return given.empty() ? record->init_from : init_from.string();
  }
  folder.write({folds, given});
  return init_from;
}

std::string pool_folds(const Path& folder, const std::vector<int>& folds) {
  std::vector<Path> folders;
  for (const int fold : folds) folders.push_back(FoldsFolder{folder}.run_of(fold).path);
  const std::vector<FinishedRun> runs = read_folds(folders);
  const Scores scores = pooled_scores(runs);
  const Description listed = describe_folds(runs);
  write_score_files(folder, scores, true);
  const Path report = write_pooled_report(folder, runs);
  Json summary = json_of(scores);
  summary.update(pooled_entries(runs));
  write_atomically(RunFolder{folder}.summary(), json_text(summary));
  return concat(listed.text, '\n', describe(scores), "report: ", report.string(), '\n');
}

}  // namespace

Description describe_folds(std::span<const FinishedRun> runs) {
  Description listed{.json = Json::array()};
  for (const auto& [folder, results, scores] : runs) {
    const Metric metric = headline_metric(results.settings.network.task);
    listed.json.push_back({{"run", folder.string()},
                           {"fold", results.settings.fold},
                           {"cases", counted_cases(scores)},
                           {metric.key, headline(scores)}});
    listed.text +=
        concat("fold ", results.settings.fold, ": ", metric.title, ' ', show({headline(scores)}, 4),
               " over ", counted(counted_cases(scores), "case"), ", in ", folder.string(), '\n');
  }
  return listed;
}

Json pooled_entries(std::span<const FinishedRun> runs) {
  Json json{{"runs", describe_folds(runs).json}};
  if (const auto all = pooled_results(runs).evaluation; all && !all->raw_dice.empty())
    json.update({{"keep_largest", all->keep_largest}, {"raw_mean_dice", all->raw_score}});
  return json;
}

Path write_pooled_report(const Path& folder, std::span<const FinishedRun> runs) {
  const RunFolder place{folder};
  write_atomically(place.report(), report_page(place.name(), pooled_results(runs), runs));
  return place.report();
}

TrainOutcome train_each_fold(Cluster& cluster, Cluster& crew, int crews,
                             const std::vector<int>& folds, const TrainOptions& options,
                             const TrainFold& train_fold) {
  const FoldsFolder folder{options.run};
  TrainOptions common = options;
  common.init_from = cluster.from_root(
      [&] { return open_folder(folder, folds, options.init_from, options.accept_changes); });
  note(counted(std::ssize(folds), "fold"), ", ", crews, " at a time, on ",
       counted(crew.size(), "rank"), " each");

  const Stopwatch clock;
  std::vector<std::string> failures;
  ExitStatus status = ExitStatus::done;
  for (std::size_t turn = cluster.rank() / crew.size();
       turn < folds.size() && status == ExitStatus::done; turn += crews) {
    const LogScope scope(crew.is_root(), concat("fold ", folds[turn], ": "));
    try {
      const TrainOutcome outcome =
          train_fold(options_of_fold(crew, common, folds, folds[turn], clock.seconds()));
      status = outcome.status;
      note(status == ExitStatus::done ? "finished" : trimmed(outcome.report));
    } catch (const SharedError& error) {
      status = error.status;
      if (crews > 1)
        note("failed: ", error.what());  // at once, since the others may go on for hours
      if (crew.is_root()) failures.push_back(concat("fold ", folds[turn], ": ", error.what()));
    }
  }

  failures = cluster.gather(failures);
  const std::vector<ExitStatus> statuses = cluster.gather_one(status);
  const auto any_is = [&](ExitStatus wanted) { return std::ranges::count(statuses, wanted) > 0; };
  cluster.on_root([&] {
    std::error_code absent;
    const auto has_ended = [&](int fold) {
      return std::filesystem::exists(folder.run_of(fold).summary(), absent);
    };
    if (!std::ranges::all_of(folds, has_ended))
      std::filesystem::remove(RunFolder{folder.path}.summary());  // which marks the end
  });
  if (!failures.empty())
    throw SharedError(failures.front(),
                      any_is(ExitStatus::usage) ? ExitStatus::usage : ExitStatus::failed);
  if (any_is(ExitStatus::paused))
    return {ExitStatus::paused, "paused; run the same command again to go on\n"};
  return {.report = cluster.from_root([&] { return pool_folds(folder.path, folds); })};
}

}  // namespace voxtrain
