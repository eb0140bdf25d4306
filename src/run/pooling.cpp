#include "voxtrain/run/pooling.hpp"

#include <algorithm>
#include <set>

#include "voxtrain/base/log.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/scores/mask_scores.hpp"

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
std::vector<Snapshot> pooled_snapshots(std::span<const FinishedRun> runs) {
  std::vector<Snapshot> all;
  for (std::int64_t first = 0; const FinishedRun& run : runs) {
    for (Snapshot snapshot : run.results.evaluation.value_or(Evaluation()).snapshots) {
      snapshot.case_index += first;
      const auto is_the_same = [&](const Snapshot& other) {
        return other.case_index == snapshot.case_index && other.channel == snapshot.channel;
      };
      if (std::ranges::none_of(all, is_the_same)) all.push_back(snapshot);
    }
    first += std::ssize(run.scores.cases);
  }
  return all;
}

/// Those of `rows_to_draw`. For the first three, the nearest that some run drew.
std::vector<Snapshot> choose_snapshots(std::span<const Snapshot> all, const Scores& scores) {
  if (all.empty()) return {};
  const std::vector<std::int64_t> order = best_first(scores);
  const auto distance_from = [&](std::size_t place) {
    return [&, place](const Snapshot& snapshot) {
      return std::abs(std::ranges::find(order, snapshot.case_index) - order.begin() -
                      static_cast<std::int64_t>(place));
    };
  };
  std::vector<Snapshot> chosen;
  std::vector<std::int64_t> rows = rows_to_draw(scores, worst_cases_drawn);
  for (std::size_t i = 0;
       const std::size_t place : {std::size_t{0}, order.size() / 2, order.size() - 1})
    rows[i++] = std::ranges::min_element(all, {}, distance_from(place))->case_index;
  for (const std::int64_t row : rows) {
    std::ranges::copy_if(all, std::back_inserter(chosen),
                         [&](const Snapshot& snapshot) { return snapshot.case_index == row; });
  }
  return chosen;
}

std::vector<std::string> pooled_findings(std::span<const FinishedRun> runs) {
  std::vector<std::string> all;
  for (const FinishedRun& run : runs) {
    for (const std::string& finding : run.results.findings)
      all.push_back(concat("fold ", run.results.settings.fold, ": ", finding));
  }
  return all;
}

/// Unless some run dropped specks, and kept no Dice with them.
void add_raw_dice(Evaluation& pooled, std::span<const FinishedRun> runs) {
  std::vector<double> dice;
  for (const FinishedRun& run : runs) {
    const std::optional<Evaluation>& own = run.results.evaluation;
    if (!own || (!own->despeckled_labels.empty() && own->raw_dice.empty())) return;
    append(dice, own->raw_dice.empty() ? run.scores.cells[Scores::dice] : own->raw_dice);
  }
  Scores raw = pooled.scores;
  raw.cells[Scores::dice] = pooled.raw_dice = dice;
  pooled.raw_score = headline(raw);
}

std::vector<std::pair<std::string, std::string>> compared_values(const Results& results) {
  const Settings& settings = results.settings;
  auto values = named_values(settings);
  std::erase_if(values, [](const auto& entry) { return entry.first == "--fold"; });
  values.emplace_back("--init-from", settings.init_from.empty() ? "not set" : settings.init_from);
  if (results.provenance.contains("precision"))
    values.emplace_back("--precision", results.provenance.at("precision"));
  return values;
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

int first_fold(const StoreIndex& store) {
  const std::vector<int> folds = folds_of(store);
  return folds.empty() ? 0 : folds.front();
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
  evaluation.snapshots = choose_snapshots(pooled_snapshots(runs), evaluation.scores);
  std::set<int> despeckled_labels;
  all.findings = pooled_findings(runs);
  for (const FinishedRun& run : runs) {
    if (!run.results.evaluation) continue;
    despeckled_labels.insert(run.results.evaluation->despeckled_labels.begin(),
                             run.results.evaluation->despeckled_labels.end());
    evaluation.channel_names = run.results.evaluation->channel_names;
  }
  evaluation.despeckled_labels.assign(despeckled_labels.begin(), despeckled_labels.end());
  if (evaluation.scores.are_of_masks()) add_raw_dice(evaluation, runs);
  all.validation_cases = evaluation.scores.cases;
  all.evaluation = std::move(evaluation);
  return all;
}

std::vector<std::array<std::string, 3>> differing_settings(const Results& first,
                                                           const Results& second) {
  const auto ours = compared_values(first);
  const auto theirs = compared_values(second);
  std::vector<std::array<std::string, 3>> differing;
  for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
    if (ours[i].second != theirs[i].second)
      differing.push_back({ours[i].first, ours[i].second, theirs[i].second});
  }
  return differing;
}

std::string describe_folds(std::span<const FinishedRun> runs) {
  std::string text;
  for (const auto& [folder, results, scores] : runs)
    text += concat("fold ", results.settings.fold, ": ",
                   headline_metric(results.settings.network.task).title, ' ',
                   show({headline(scores)}, 4), " over ", counted(counted_cases(scores), "case"),
                   ", in ", folder.string(), '\n');
  return text;
}

Json pooled_entries(std::span<const FinishedRun> runs) {
  Json json{{"runs", Json::array()}};
  for (const auto& [folder, results, scores] : runs)
    json["runs"].push_back(
        {{"run", folder.string()},
         {"fold", results.settings.fold},
         {"cases", counted_cases(scores)},
         {headline_metric(results.settings.network.task).key, headline(scores)}});
  if (const auto all = pooled_results(runs).evaluation; all && !all->raw_dice.empty())
    json.update({{"keep_largest", all->despeckled_labels}, {"raw_mean_dice", all->raw_score}});
  return json;
}

}  // namespace voxtrain
