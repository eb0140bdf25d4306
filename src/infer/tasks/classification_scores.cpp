#include <iomanip>

#include "../score_parts.hpp"
#include "voxtrain/base/vectors.hpp"

namespace voxtrain {
namespace {

using Times = std::span<const int>;

/// The cases in falling order of one class's probability.
class Ranking {
 public:
  Ranking(const ClassScores& scores, int label)
      : scores_(scores), label_(label), order_(scores.caveats.counted_rows(scores.cases.size())) {
    std::ranges::sort(order_, std::greater{}, [this](std::size_t row) { return probability(row); });
  }

  /// Cases that tie make one sloping step.
  [[nodiscard]] std::vector<ClassScores::RocPoint> roc(Times times) const {
    std::vector<ClassScores::RocPoint> points(1);
    ClassScores::RocPoint total;
    for (std::size_t i = 0; i < order_.size(); ++i) {
      (scores_.truth[order_[i]] == label_ ? total.true_positives : total.false_positives) +=
          times[order_[i]];
      if (i + 1 == order_.size() || probability(order_[i + 1]) != probability(order_[i]))
        points.push_back(total);
    }
    if (total.true_positives == 0 || total.false_positives == 0) return {};
    for (auto& [across, up] : points) {
      across /= total.false_positives;
      up /= total.true_positives;
    }
    return points;
  }

  [[nodiscard]] double auc(Times times) const {
    const auto points = roc(times);
    double area = points.empty() ? no_score : 0;
    for (std::size_t i = 1; i < points.size(); ++i)
      area += (points[i].false_positives - points[i - 1].false_positives) *
              (points[i].true_positives + points[i - 1].true_positives) / 2;
    return area;
  }

 private:
  [[nodiscard]] float probability(std::size_t row) const {
    return scores_.probabilities[row * scores_.classes.size() + label_];
  }

  const ClassScores& scores_;
  int label_;
  std::vector<std::size_t> order_;
};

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

std::vector<ClassScores::RocPoint> ClassScores::roc(int label) const {
  return Ranking(*this, label).roc(std::vector(cases.size(), 1));
}

ClassScores::Summary ClassScores::summary() const {
  const auto count = static_cast<int>(classes.size());
  std::vector<Ranking> rankings;
  std::vector<int> answers;
  for (int label = 0; label < count; ++label) rankings.emplace_back(*this, label);
  for (std::size_t row = 0; row < cases.size(); ++row) answers.push_back(predicted(row));
  const std::vector<std::size_t> rows = caveats.counted_rows(cases.size());
  std::vector<int> times(cases.size());
  const std::vector<Estimate> estimates = bootstrap(rows.size(), [&](Times drawn) {
    for (std::size_t i = 0; i < rows.size(); ++i) times[rows[i]] = drawn[i];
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

double headline_of(const ClassScores& scores) {
  std::vector<double> by_class;
  for (int label = 0; label < std::ssize(scores.classes); ++label)
    by_class.push_back(Ranking(scores, label).auc(std::vector(scores.cases.size(), 1)));
  return overall_of(by_class);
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

bool append_values(ClassScores& all, const ClassScores& more) {
  if (all.classes != more.classes) return false;
  append(all.truth, more.truth);
  append(all.probabilities, more.probabilities);
  return true;
}

}  // namespace voxtrain
