#include <algorithm>
#include <cmath>

#include "../ranking.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/scores/score_parts.hpp"

namespace voxtrain {
namespace {

/// Gives each metric of one label.
using Scorer = std::function<std::vector<double>(Times)>;

Ranking ranking_of(const FindingScores& scores, std::size_t label) {
  std::vector<Ranking::Entry> entries;
  for (const std::size_t row : scores.known_rows(label))
    entries.push_back({row, scores.predicted[scores.cell(row, label)],
                       scores.truth[scores.cell(row, label)] > 0});
  return Ranking(std::move(entries));
}

Scorer scorer_of(const FindingScores& scores, std::size_t label) {
  return [&scores, label, rows = scores.known_rows(label),
          ranking = ranking_of(scores, label)](Times times) {
    std::array<Mean, 2> right;  // by the truth
    for (const std::size_t row : rows) {
      const int truth = scores.truth[scores.cell(row, label)] > 0 ? 1 : 0;
      right[truth].add(scores.found[scores.cell(row, label)] == truth ? 1 : 0, times[row]);
    }
    return std::vector{ranking.auc(times), ranking.average_precision(times), right[1].value(),
                       right[0].value()};
  };
}

Scorer scorer_of(const ValueScores& scores, std::size_t label) {
  return [&scores, label, rows = scores.known_rows(label)](Times times) {
    Mean mean;
    for (const std::size_t row : rows) mean.add(scores.truth[scores.cell(row, label)], times[row]);
    Mean error;
    Mean square;
    Mean variance;
    for (const std::size_t row : rows) {
      const double truth = scores.truth[scores.cell(row, label)];
      const double miss = scores.predicted[scores.cell(row, label)] - truth;
      error.add(std::abs(miss), times[row]);
      square.add(miss * miss, times[row]);
      variance.add((truth - mean.value()) * (truth - mean.value()), times[row]);
    }
    return std::vector{error.value(), std::sqrt(square.value()),
                       variance.value() > 0 ? 1 - square.value() / variance.value() : no_score};
  };
}

Scorer scorer_of(const RestorationScores& scores, std::size_t label) {
  return [&scores, label](Times times) {
    Mean restored;
    Mean blank;
    for (std::size_t row = 0; row < times.size(); ++row) {
      restored.add(scores.predicted[scores.cell(row, label)], times[row]);
      blank.add(scores.truth[scores.cell(row, label)], times[row]);
    }
    return std::vector{restored.value(), blank.value()};
  };
}

std::vector<Scorer> scorers_of(const auto& scores) {
  std::vector<Scorer> scorers;
  for (std::size_t label = 0; label < scores.labels.size(); ++label)
    scorers.push_back(scorer_of(scores, label));
  return scorers;
}

template <class Kind>
AnswerTable::Summary summary_of(const Kind& scores) {
  const std::size_t metrics = Kind::metrics.size();
  const std::vector<Scorer> scorers = scorers_of(scores);
  // By label and metric, and then the means.
  const std::vector<Estimate> estimates =
      scores.caveats.estimate(scores.cases.size(), [&](Times times) {
        std::vector<double> statistics;
        for (const Scorer& scorer : scorers) append(statistics, scorer(times));
        std::vector<Mean> means(metrics);
        for (std::size_t i = 0; i < statistics.size(); ++i) means[i % metrics].add(statistics[i]);
        for (const Mean& mean : means) statistics.push_back(mean.value());
        return statistics;
      });
  AnswerTable::Summary summary{Kind::metrics, std::vector<std::vector<Estimate>>(metrics)};
  for (std::size_t i = 0; i < estimates.size(); ++i)
    (i < scorers.size() * metrics ? summary.by_label[i % metrics] : summary.overall)
        .push_back(estimates[i]);
  return summary;
}

Headlines first_metric_of(const auto& scores) {
  return {scores.labels, [scorers = scorers_of(scores)](Times times) {
            std::vector<double> values;
            Mean overall;
            for (const Scorer& scorer : scorers)
              overall.add(values.emplace_back(scorer(times).front()));
            values.push_back(overall.value());
            return values;
          }};
}

/// Each group's means, over the cases that have a truth.
AnswerTable means_by_group(const AnswerTable& table, const RowGroups& groups) {
  std::vector<float> predicted = table.predicted;
  for (std::size_t i = 0; i < predicted.size(); ++i) {
    if (std::isnan(table.truth[i])) predicted[i] = table.truth[i];
  }
  AnswerTable means{std::vector<std::string>(groups.size()), table.labels};
  for (const std::vector<std::size_t>& rows : groups) {
    append(means.predicted, means_over(rows, predicted, table.labels.size()));
    append(means.truth, means_over(rows, table.truth, table.labels.size()));
  }
  return means;
}

}  // namespace

AnswerTable AnswerTable::of(std::vector<std::string> cases, const Labelling& labelling,
                            std::vector<float> predicted) {
  AnswerTable table{.cases = std::move(cases), .predicted = std::move(predicted)};
  for (const LabelPlan& label : labelling.labels) table.labels.push_back(label.name);
  return table;
}

std::vector<std::size_t> AnswerTable::known_rows(std::size_t label) const {
  std::vector<std::size_t> rows = caveats.counted_rows(cases.size());
  std::erase_if(rows, [&](std::size_t row) { return std::isnan(truth[cell(row, label)]); });
  return rows;
}

void FindingScores::apply(std::vector<float> new_thresholds) {
  thresholds = std::move(new_thresholds);
  thresholds.resize(labels.size(), 0.5F);
  found.resize(predicted.size());
  for (std::size_t i = 0; i < found.size(); ++i)
    found[i] = predicted[i] >= thresholds[i % labels.size()] ? 1 : 0;
}

std::int64_t FindingScores::positives(std::size_t label) const {
  return std::ranges::count_if(known_rows(label),
                               [&](std::size_t row) { return truth[cell(row, label)] > 0; });
}

std::vector<RocPoint> FindingScores::roc(std::size_t label) const {
  return ranking_of(*this, label).roc(caveats.once_each(cases.size()));
}

AnswerTable::Summary FindingScores::summary() const { return summary_of(*this); }
AnswerTable::Summary ValueScores::summary() const { return summary_of(*this); }
AnswerTable::Summary RestorationScores::summary() const { return summary_of(*this); }

Headlines headlines_of(const FindingScores& scores) { return first_metric_of(scores); }
Headlines headlines_of(const RestorationScores& scores) { return first_metric_of(scores); }

// Each error counts in deviations of its own truths, times the mean of those deviations.
Headlines headlines_of(const ValueScores& scores) {
  Headlines headlines = first_metric_of(scores);
  if (scores.labels.size() == 1) return headlines;
  Mean usual;
  for (std::size_t label = 0; label < scores.labels.size(); ++label) {
    Mean mean;
    Mean square;
    const std::vector<std::size_t> rows = scores.known_rows(label);
    for (const std::size_t row : rows) mean.add(scores.truth[scores.cell(row, label)]);
    for (const std::size_t row : rows)
      square.add(std::pow(scores.truth[scores.cell(row, label)] - mean.value(), 2));
    usual.add(
        headlines.weights.emplace_back(square.value() > 0 ? std::sqrt(square.value()) : no_score));
  }
  for (double& weight : headlines.weights) weight = usual.value() / weight;
  return headlines;
}

// A patient has a finding if any of the cases does.
FindingScores merged(const FindingScores& scores, const RowGroups& groups) {
  const std::size_t cells = groups.size() * scores.labels.size();
  FindingScores any{{std::vector<std::string>(groups.size()), scores.labels,
                     std::vector<float>(cells), std::vector(cells, std::nanf(""))},
                    std::vector<std::uint8_t>(cells),
                    scores.thresholds};
  for (std::size_t to = 0; to < cells; ++to) {
    for (const std::size_t row : groups[to / scores.labels.size()]) {
      const std::size_t from = scores.cell(row, to % scores.labels.size());
      if (std::isnan(scores.truth[from])) continue;
      any.truth[to] = std::fmax(any.truth[to], scores.truth[from]);
      any.predicted[to] = std::max(any.predicted[to], scores.predicted[from]);
      any.found[to] |= scores.found[from];
    }
  }
  return any;
}

ValueScores merged(const ValueScores& scores, const RowGroups& groups) {
  return {means_by_group(scores, groups)};
}

RestorationScores merged(const RestorationScores& scores, const RowGroups& groups) {
  return {means_by_group(scores, groups)};
}

bool append_values(AnswerTable& all, const AnswerTable& more) {
  if (all.labels != more.labels) return false;
  append(all.predicted, more.predicted);
  append(all.truth, more.truth);
  return true;
}

bool append_values(FindingScores& all, const FindingScores& more) {
  if (all.thresholds != more.thresholds) std::ranges::fill(all.thresholds, std::nanf(""));
  append(all.found, more.found);
  return append_values(static_cast<AnswerTable&>(all), more);
}

}  // namespace voxtrain
