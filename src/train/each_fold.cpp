#include "voxtrain/base/log.hpp"
#include "voxtrain/base/log_sink.hpp"
#include "voxtrain/report/page.hpp"
#include "voxtrain/run/folds_folder.hpp"
#include "voxtrain/run/pooling.hpp"
#include "voxtrain/scores/score_files.hpp"
#include "voxtrain/train/train.hpp"

namespace voxtrain {
namespace {

/// Collective.
Invocation options_of_fold(Cluster& crew, Invocation options, const std::vector<int>& folds,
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

std::vector<FinishedRun> pool_folds(const Path& folder, const std::vector<int>& folds) {
  std::vector<Path> folders;
  for (const int fold : folds) folders.push_back(FoldsFolder{folder}.run_of(fold).path);
  std::vector<FinishedRun> runs = read_folds(folders);
  const Scores scores = pooled_scores(runs);
  write_score_files(folder, scores, true);
  const RunFolder place{folder};
  write_atomically(place.report(), report_page(place.name(), pooled_results(runs), runs));
  Json summary = json_of(scores);
  summary.update(pooled_entries(runs));
  write_atomically(place.summary(), json_text(summary));
  return runs;
}

}  // namespace

FoldsOutcome train_folds(Cluster& cluster, Cluster& crew, Device& device, const Invocation& options,
                         const StoreIndex& store) {
  const std::vector<int> folds = folds_of(store);
  const int crews = cluster.size() / crew.size();
  const FoldsFolder folder{options.run};
  Invocation common = options;
  common.init_from = cluster.from_root(
      [&] { return open_folder(folder, folds, options.init_from, options.accept_changes); });
  note(counted(std::ssize(folds), "fold"), ", ", crews, " at a time, on ",
       counted(crew.size(), "rank"), " each");

  const Stopwatch clock;
  std::vector<std::string> failures;
  ExitStatus status = ExitStatus::done;
  for (std::size_t turn = cluster.rank() / crew.size();
       turn < folds.size() && status == ExitStatus::done; turn += crews) {
    const LogScope scope(concat("fold ", folds[turn], ": "), crew.is_root());
    try {
      const RunOutcome outcome = train_run(
          crew, device, options_of_fold(crew, common, folds, folds[turn], clock.seconds()), store);
      if (outcome.stop != Stop::no) status = ExitStatus::paused;
      note(outcome.stop == Stop::no ? "finished" : trimmed(describe(outcome)));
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
  FoldsOutcome outcome{any_is(ExitStatus::paused)};
  if (!outcome.is_paused) cluster.on_root([&] { outcome.runs = pool_folds(folder.path, folds); });
  return outcome;
}

}  // namespace voxtrain
