#include "folds.hpp"

#include "voxtrain/base/log.hpp"
#include "voxtrain/infer/score_files.hpp"
#include "voxtrain/infer/scores_json.hpp"
#include "voxtrain/report/page.hpp"

namespace voxtrain {
namespace {

std::string fold_name(int fold) { return concat("fold-", fold); }

TrainOptions options_of_fold(TrainOptions options, int fold, double seconds_so_far) {
  options.choices.fold = fold;
  options.run /= fold_name(fold);
  if (!options.backup.empty()) options.backup /= fold_name(fold);
  // Another fold's weights would have been trained on this one's validation cases.
  if (!options.init_from.empty() && std::filesystem::exists(options.init_from / fold_name(fold)))
    options.init_from /= fold_name(fold);
  if (options.stop_after_seconds) *options.stop_after_seconds -= seconds_so_far;
  return options;
}

std::string pool_folds(const Path& folder, const std::vector<int>& folds) {
  std::vector<Path> folders;
  for (const int fold : folds) folders.push_back(folder / fold_name(fold));
  const std::vector<FinishedRun> runs = read_folds(folders);
  const Scores scores = pooled_scores(runs);
  const Description listed = describe_folds(runs);
  write_score_files(folder, scores, true);
  const Path report = write_pooled_report(folder, runs);
  Json summary = json_of(scores);
  summary["runs"] = listed.json;
  write_atomically(RunFolder{folder}.summary(), json_text(summary));
  return concat(listed.text, '\n', describe(scores), "report: ", report.string(), '\n');
}

}  // namespace

Description describe_folds(std::span<const FinishedRun> runs) {
  Description listed{.json = Json::array()};
  for (const auto& [folder, results, scores] : runs) {
    const Metric metric = headline_metric(results.settings.network.task());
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

Path write_pooled_report(const Path& folder, std::span<const FinishedRun> runs) {
  const RunFolder place{folder};
  write_atomically(place.report(), report_page(place.name(), pooled_results(runs), runs));
  return place.report();
}

TrainOutcome train_each_fold(Cluster& cluster, Cluster& crew, int crews,
                             const std::vector<int>& folds, const TrainOptions& options,
                             const TrainFold& train_fold) {
  const RunFolder place{options.run};
  cluster.on_root([&] {
    require(
        !std::filesystem::exists(place.results()) && !std::filesystem::exists(place.checkpoint()),
        place.path.string(), ": is one fold's run; choose another folder for --fold each");
    make_folder(place.path);
  });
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
          train_fold(options_of_fold(options, folds[turn], clock.seconds()));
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
  if (!failures.empty() || any_is(ExitStatus::paused))
    cluster.on_root([&] { std::filesystem::remove(place.summary()); });  // which marks the end
  if (!failures.empty())
    throw SharedError(failures.front(),
                      any_is(ExitStatus::usage) ? ExitStatus::usage : ExitStatus::failed);
  if (any_is(ExitStatus::paused))
    return {ExitStatus::paused, "paused; run the same command again to go on\n"};
  return {.report = cluster.from_root([&] { return pool_folds(place.path, folds); })};
}

}  // namespace voxtrain
