#include "voxtrain/run/folds_summary.hpp"

namespace voxtrain {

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
