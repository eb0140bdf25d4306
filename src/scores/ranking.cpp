// The metrics that depend only on the order of the probabilities. They are empty or NaN unless some
// cases are positive and some are not.
#include <algorithm>
#include <utility>

#include "formulas.hpp"
#include "voxtrain/scores/summary.hpp"

namespace voxtrain {
namespace {

struct Positives {
  double wrong = 0;
  double right = 0;
};

/// Cases in falling order of their probability of one label. Those that tie make one step.
class Ranking {
 public:
  Ranking(const Scores& scores, std::size_t label) {
    for (const std::size_t row : scores.known_rows(label))
      entries_.push_back({row, scores.at(Scores::predicted, row, label),
                          scores.at(Scores::truth, row, label) > 0});
    std::ranges::sort(entries_, std::greater{}, &Entry::probability);
  }

  /// Calls `visit(cases before the step, cases after it)`. Returns all the cases.
  template <class Visit>
  Positives for_each_step(Times times, const Visit& visit) const {
    Positives before;
    Positives after;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      (entries_[i].is_positive ? after.right : after.wrong) += times[entries_[i].row];
      if (i + 1 == entries_.size() || entries_[i + 1].probability != entries_[i].probability)
        visit(std::exchange(before, after), after);
    }
    return after;
  }

 private:
  struct Entry {
    std::size_t row;
    double probability;
    bool is_positive;
  };

  std::vector<Entry> entries_;
};

}  // namespace

std::vector<std::array<double, 2>> roc_of(const Scores& scores, std::size_t label) {
  const std::vector<int> times = scores.caveats.once_each(scores.cases.size());
  const Ranking ranked(scores, label);
  std::vector<std::array<double, 2>> points(1);
  const Positives all = ranked.for_each_step(times, [&](Positives /*before*/, Positives after) {
    points.push_back({after.wrong, after.right});
  });
  if (all.right == 0 || all.wrong == 0) return {};
  for (auto& [across, up] : points) {
    across /= all.wrong;
    up /= all.right;
  }
  return points;
}

Scorer formulas::auc(const Scores& scores, std::size_t label) {
  return [ranked = Ranking(scores, label)](Times times) {
    double area = 0;
    const Positives all = ranked.for_each_step(times, [&](Positives before, Positives after) {
      area += (after.wrong - before.wrong) * (after.right + before.right) / 2;
    });
    const double pairs = all.right * all.wrong;
    return pairs > 0 ? area / pairs : no_score;
  };
}

Scorer formulas::average_precision(const Scores& scores, std::size_t label) {
  return [ranked = Ranking(scores, label)](Times times) {
    double sum = 0;
    const Positives all = ranked.for_each_step(times, [&](Positives before, Positives after) {
      if (const double found = after.right - before.right; found > 0)
        sum += found * after.right / (after.right + after.wrong);
    });
    return all.right * all.wrong > 0 ? sum / all.right : no_score;
  };
}

}  // namespace voxtrain
