#include <iomanip>

#include <map>
#include "../ranking.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/scores/score_parts.hpp"

namespace voxtrain {
namespace {

Ranking ranking_of(const ClassScores& scores, int label) {
  std::vector<Ranking::Entry> entries;
  for (const std::size_t row : scores.caveats.counted_rows(scores.cases.size()))
    entries.push_back({row, scores.probabilities[row * scores.classes.size() + label],
                       scores.truth[row] == label});
  return Ranking(std::move(entries));
}

double overall_of(std::span<const double> by_class) {
  Mean mean;
  for (const double value : by_class) mean.add(value);
  return by_class.size() == 2 ? by_class.back() : mean.value();
}

}  // namespace

int ClassScores::predicted(std::size_t row) const {
  const auto own = std::span(probabilities).subspan(row * classes.size(), classes.size());
  return static_cast<int>(std::ranges::max_element(own) - own.begin());
}

std::vector<std::int64_t> ClassScores::confusion() const {
  std::vector<std::int64_t> counts(classes.size() * classes.size());
  for (const std::size_t row : caveats.counted_rows(cases.size()))
    ++counts[truth[row] * classes.size() + predicted(row)];
  return counts;
}

std::vector<RocPoint> ClassScores::roc(int label) const {
  return ranking_of(*this, label).roc(std::vector(cases.size(), 1));
}

ClassScores::Summary ClassScores::summary() const {
  const auto count = static_cast<int>(classes.size());
  std::vector<Ranking> rankings;
  std::vector<int> answers;
  for (int label = 0; label < count; ++label) rankings.push_back(ranking_of(*this, label));
  for (std::size_t row = 0; row < cases.size(); ++row) answers.push_back(predicted(row));
  const std::vector<Estimate> estimates = caveats.estimate(cases.size(), [&](Times times) {
    std::array<std::vector<double>, metrics.size()> by_class;
    Mean accuracy;
    for (std::size_t row = 0; row < cases.size(); ++row)
      accuracy.add(answers[row] == truth[row] ? 1 : 0, times[row]);
    for (int label = 0; label < count; ++label) {
      Mean found;
      Mean cleared;
      for (std::size_t row = 0; row < cases.size(); ++row)
        (truth[row] == label ? found : cleared)
            .add((answers[row] == label) == (truth[row] == label) ? 1 : 0, times[row]);
      by_class[auc].push_back(rankings[label].auc(times));
      by_class[sensitivity].push_back(found.value());
      by_class[specificity].push_back(cleared.value());
    }
    std::vector statistics{accuracy.value()};
    for (const std::vector<double>& values : by_class) {
      statistics.push_back(overall_of(values));
      statistics.insert(statistics.end(), values.begin(), values.end());
    }
    return statistics;
  });
  Summary summary{.accuracy = estimates.front()};
  auto next = estimates.begin() + 1;
  for (std::size_t metric = 0; metric < metrics.size(); ++metric, next += count + 1) {
    summary.overall[metric] = *next;
    summary.by_class[metric].assign(next + 1, next + 1 + count);
  }
  return summary;
}

Headlines headlines_of(const ClassScores& scores) {
  std::vector<Ranking> rankings;
  for (int label = 0; label < std::ssize(scores.classes); ++label)
    rankings.push_back(ranking_of(scores, label));
  return {scores.classes, [rankings](Times times) {
            std::vector<double> by_class;
            for (const Ranking& ranking : rankings) by_class.push_back(ranking.auc(times));
            by_class.push_back(overall_of(by_class));
            return by_class;
          }};
}

std::string table_of(const ClassScores& scores) {
  using std::setw;
  const ClassScores::Summary summary = scores.summary();
  const std::vector<std::int64_t> confusion = scores.confusion();
  const std::size_t count = scores.classes.size();
  std::string table = "   AUC  sensitivity  specificity  class: cases predicted as each\n";
  for (std::size_t label = 0; label < count; ++label) {
    const auto score = [&](ClassScores::Index metric) {
      return show({summary.by_class[metric][label].value}, 4);
    };
    table += concat(setw(6), score(ClassScores::auc), setw(13), score(ClassScores::sensitivity),
                    setw(13), score(ClassScores::specificity), "  ", scores.classes[label], ": ",
                    join(std::span(confusion).subspan(label * count, count), " "), '\n');
  }
  return concat(table, "AUC ", show(summary.overall[ClassScores::auc], 4), ", accuracy ",
                show(summary.accuracy, 4));
}

// A group whose cases are of several classes counts once for each.
ClassScores merged(const ClassScores& scores, const RowGroups& groups) {
  ClassScores means{.classes = scores.classes};
  for (std::int32_t number = 0; const std::vector<std::size_t>& rows : groups) {
    std::map<std::int32_t, std::vector<std::size_t>> by_class;
    for (const std::size_t row : rows) by_class[scores.truth[row]].push_back(row);
    for (const auto& [truth, own] : by_class) {
      means.truth.push_back(truth);
      means.caveats.groups.push_back(number);
      append(means.probabilities, means_over(own, scores.probabilities, scores.classes.size()));
    }
    ++number;
  }
  means.cases.resize(means.truth.size());
  return means;
}

bool append_values(ClassScores& all, const ClassScores& more) {
  if (all.classes != more.classes) return false;
  append(all.truth, more.truth);
  append(all.probabilities, more.probabilities);
  return true;
}

}  // namespace voxtrain
