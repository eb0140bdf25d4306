#include "voxtrain/scores/summary.hpp"

namespace voxtrain {
namespace {

/// Gives a metric of each label, and last over all.
auto scorer_of_all(const Scores& scores, const Formula& metric) {
  std::vector<Scorer> scorers;
  for (std::size_t label = 0; label < scores.labels.size(); ++label)
    scorers.push_back(metric.scorer_for(scores, label));
  const bool is_binary = scores.are(ScoreForm::Shape::classes) && scorers.size() == 2;
  return [scorers = std::move(scorers), is_binary](Times times) {
    std::vector<double> values;
    Mean mean;
    for (const Scorer& scorer : scorers) mean.add(values.emplace_back(scorer(times)));
    values.push_back(is_binary ? values.back() : mean.value());
    return values;
  };
}

Summary::Line line_of(const Scores& scores, const Formula& metric) {
  const std::vector<Estimate> all =
      scores.caveats.estimate(scores.cases.size(), scorer_of_all(scores, metric));
  return {metric, {all.begin(), all.end() - 1}, all.back()};
}

/// So that each error counts in deviations of its own truths, times the mean of those deviations.
std::vector<double> weights_of(const Scores& scores) {
  if (!scores.form().labels_have_own_units || scores.labels.size() == 1) return {};
  std::vector<double> weights;
  Mean usual;
  for (std::size_t label = 0; label < scores.labels.size(); ++label) {
    Mean mean;
    Mean square;
    const RowList rows = scores.known_rows(label);
    for (const std::size_t row : rows) mean.add(scores.at(Scores::truth, row, label));
    for (const std::size_t row : rows)
      square.add(std::pow(scores.at(Scores::truth, row, label) - mean.value(), 2));
    usual.add(weights.emplace_back(square.value() > 0 ? std::sqrt(square.value()) : no_score));
  }
  for (double& weight : weights) weight = usual.value() / weight;
  return weights;
}

}  // namespace

Summary summary_of(const Scores& scores) {
  // The resamples are seeded, so every metric sees the same ones.
  Summary summary;
  for (const Formula& metric : scores.form().metrics)
    summary.metrics.push_back(line_of(scores, metric));
  for (const Formula& metric : scores.form().whole_metrics) {
    const Scorer scorer = metric.scorer_for(scores, 0);
    const auto alone = [&](Times times) { return std::vector{scorer(times)}; };
    summary.whole_metrics.push_back(
        {metric, {}, scores.caveats.estimate(scores.cases.size(), alone).front()});
  }
  return summary;
}

Summary::Line headline_of(const Scores& scores) {
  return line_of(scores, scores.form().metrics.front());
}

double headline(const Scores& scores) {
  const std::vector<int> times = scores.caveats.once_each(scores.cases.size());
  return scorer_of_all(scores, scores.form().metrics.front())(times).back();
}

double ranking(const Scores& scores) {
  return ranker_for(scores, scores)(scores.caveats.once_each(scores.cases.size())).back();
}

std::function<std::vector<double>(Times)> ranker_for(const Scores& scores,
                                                     const Scores& yardstick) {
  return [scorer = scorer_of_all(scores, scores.form().metrics.front()),
          weights = weights_of(yardstick)](Times times) {
    std::vector<double> values = scorer(times);
    Mean weighted;
    for (std::size_t label = 0; label < weights.size(); ++label)
      weighted.add(weights[label] * values[label]);
    if (!std::isnan(weighted.value())) values.back() = weighted.value();
    return values;
  };
}

std::int64_t count_of(const Tally& tally, const Scores& scores, std::size_t label) {
  return std::ranges::count_if(scores.counted_rows(),
                               [&](std::size_t row) { return tally.includes(scores, row, label); });
}

std::vector<std::vector<std::int64_t>> confusion_of(const Scores& scores) {
  std::vector counts(scores.labels.size(), std::vector<std::int64_t>(scores.labels.size()));
  for (const std::size_t row : scores.counted_rows())
    ++counts[scores.class_by(Scores::truth, row)][scores.class_by(Scores::predicted, row)];
  return counts;
}

}  // namespace voxtrain
