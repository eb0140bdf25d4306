#include "voxtrain/run/pooling.hpp"

#include <algorithm>
#include <set>

#include "voxtrain/base/log.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/train/train_task.hpp"

namespace voxtrain {
namespace {

/// The folds of one experiment differ in nothing else, but for their seeds.
void warn_if_unlike(const FinishedRun& run, const FinishedRun& first) {
  Settings settings = run.results.settings;
  settings.fold = first.results.settings.fold;
  settings.seed = first.results.settings.seed;
  if (const auto changes = differences(settings, first.results.settings); !changes.empty())
    warn(run.folder.string(), ": is pooled with ", first.folder.string(), ", but differs in ",
         join(changes, "; "));
}

/// All that the runs drew, with their cases numbered as in the pooled scores.
std::vector<Snapshot> pooled_pictures(std::span<const FinishedRun> runs) {
  std::vector<Snapshot> all;
  for (std::int64_t first = 0; const FinishedRun& run : runs) {
    for (Snapshot picture : run.results.evaluation.value_or(Evaluation()).pictures) {
      picture.case_index += first;
      const auto is_the_same = [&](const Snapshot& other) {
        return other.case_index == picture.case_index && other.channel == picture.channel;
      };
      if (std::ranges::none_of(all, is_the_same)) all.push_back(picture);
    }
    first += std::ssize(cases_of(run.scores));
  }
  return all;
}

}  // namespace

std::vector<int> folds_of(const StoreIndex& store) {
  std::uint32_t bits = 0;
  for (const CaseRow& row : store.rows) bits |= row.validates_in;
  std::vector<int> folds;
  for (int fold = 0; fold < store.folds; ++fold) {
    if ((bits >> static_cast<unsigned>(fold) & 1U) != 0) folds.push_back(fold);
  }
  return folds;
}

int folds_at_once(int folds, int ranks, int parts) {
  int count = std::min(folds, ranks);
  while (count > 1 && (ranks % (count * parts) != 0 || 5 * folds < 4 * round_up(folds, count)))
    --count;
  return count;
}

std::vector<FinishedRun> read_folds(const std::vector<Path>& folders) {
  std::vector<FinishedRun> runs;
  std::set<std::string> seen;
  for (const Path& folder : folders) {
    require(std::filesystem::exists(RunFolder{folder}.summary()), folder.string(),
            ": is not a finished run; finish it, or leave it out");
    const Results results = read_results(RunFolder{folder}.results());
    if (!results.is_final || !results.evaluation)
      fail(folder.string(), ": has no validation cases; leave it out");
    for (const std::string& name : results.validation_cases)
      require(seen.insert(name).second, folder.string(), ": was validated on ", name,
              ", as an earlier run was; give one run for each fold");
    runs.push_back({folder, results, results.evaluation->scores});
    warn_if_unlike(runs.back(), runs.front());
  }
  return runs;
}

Scores pooled_scores(std::span<const FinishedRun> runs) {
  Scores all = runs.front().scores;
  for (const FinishedRun& run : runs.subspan(1)) {
    try {
      pool(all, run.scores);
    } catch (const Error& error) {
      fail(run.folder.string(), ": ", error.what());
    }
  }
  return all;
}

Results pooled_results(std::span<const FinishedRun> runs) {
  Results all = runs.front().results;
  Evaluation evaluation{pooled_scores(runs)};
  evaluation.pictures = part_of<TrainTask>(all.settings.network.task)
                            .choose_pictures(pooled_pictures(runs), evaluation.scores);
  std::set<int> keep_largest;
  for (const FinishedRun& run : runs) {
    if (!run.results.evaluation) continue;
    keep_largest.insert(run.results.evaluation->keep_largest.begin(),
                        run.results.evaluation->keep_largest.end());
    evaluation.channel_names = run.results.evaluation->channel_names;
  }
  evaluation.keep_largest.assign(keep_largest.begin(), keep_largest.end());
  part_of<TrainTask>(all.settings.network.task).complete_pooled(evaluation, runs);
  all.validation_cases = cases_of(evaluation.scores);
  all.evaluation = std::move(evaluation);
  return all;
}

}  // namespace voxtrain
