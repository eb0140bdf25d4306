#include "voxtrain/scores/answer_scores.hpp"

#include "voxtrain/base/text.hpp"

namespace voxtrain {

Scores answer_scores(const Task& task, std::vector<std::string> cases,
                     const std::vector<std::string>& labels, std::span<const float> predicted,
                     std::vector<float> thresholds) {
  Scores scores{.task = task, .cases = std::move(cases)};
  for (const std::string& name : labels)
    scores.labels.push_back({concat(scores.labels.size()), name});
  scores.cells.resize(Scores::truth + 1);
  scores.cells[Scores::predicted].assign(predicted.begin(), predicted.end());
  if (!scores.are(ScoreForm::Shape::findings)) return scores;
  scores.thresholds = std::move(thresholds);
  scores.thresholds.resize(labels.size(), 0.5F);
  std::vector<double>& found = scores.cells.emplace_back();
  for (std::size_t i = 0; i < predicted.size(); ++i)
    found.push_back(predicted[i] >= scores.thresholds[i % labels.size()] ? 1 : 0);
  return scores;
}

std::vector<std::string> label_names(const std::vector<LabelPlan>& labels) {
  std::vector<std::string> names;
  for (const LabelPlan& label : labels) names.push_back(label.name);
  return names;
}

void add_true_class(Scores& scores, std::size_t label) {
  for (std::size_t other = 0; other < scores.labels.size(); ++other)
    scores.cells[Scores::truth].push_back(other == label ? 1 : 0);
}

}  // namespace voxtrain
