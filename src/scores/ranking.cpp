#include "ranking.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace voxtrain {

Ranking::Ranking(const Scores& scores, std::size_t label) {
  for (const std::size_t row : scores.known_rows(label))
    entries_.push_back(
        {row, scores.at(Scores::predicted, row, label), scores.at(Scores::truth, row, label) > 0});
  std::ranges::sort(entries_, std::greater{}, &Entry::probability);
}

template <class Visit>
Ranking::Positives Ranking::for_each_step(Times times, const Visit& visit) const {
  Positives before;
  Positives after;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    (entries_[i].is_positive ? after.right : after.wrong) += times[entries_[i].row];
    if (i + 1 == entries_.size() || entries_[i + 1].probability != entries_[i].probability)
      visit(std::exchange(before, after), after);
  }
  return after;
}

std::vector<std::array<double, 2>> Ranking::roc(Times times) const {
  std::vector<std::array<double, 2>> points(1);
  const Positives all = for_each_step(times, [&](Positives /*before*/, Positives after) {
    points.push_back({after.wrong, after.right});
  });
  if (all.right == 0 || all.wrong == 0) return {};
  for (auto& [across, up] : points) {
    across /= all.wrong;
    up /= all.right;
  }
  return points;
}

double Ranking::auc(Times times) const {
  double area = 0;
  const Positives all = for_each_step(times, [&](Positives before, Positives after) {
    area += (after.wrong - before.wrong) * (after.right + before.right) / 2;
  });
  const double pairs = all.right * all.wrong;
  return pairs > 0 ? area / pairs : std::nan("");
}

double Ranking::average_precision(Times times) const {
  double sum = 0;
  const Positives all = for_each_step(times, [&](Positives before, Positives after) {
    if (const double found = after.right - before.right; found > 0)
      sum += found * after.right / (after.right + after.wrong);
  });
  return all.right * all.wrong > 0 ? sum / all.right : std::nan("");
}

}  // namespace voxtrain
