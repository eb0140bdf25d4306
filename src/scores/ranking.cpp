#include "ranking.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace voxtrain {

Ranking::Ranking(std::vector<Entry> entries) : entries_(std::move(entries)) {
  std::ranges::sort(entries_, std::greater{}, &Entry::probability);
}

template <class Visit>
RocPoint Ranking::for_each_step(Times times, const Visit& visit) const {
  RocPoint before;
  RocPoint after;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    (entries_[i].is_positive ? after.true_positives : after.false_positives) +=
        times[entries_[i].row];
    if (i + 1 == entries_.size() || entries_[i + 1].probability != entries_[i].probability)
      visit(std::exchange(before, after), after);
  }
  return after;
}

std::vector<RocPoint> Ranking::roc(Times times) const {
  std::vector<RocPoint> points(1);
  const RocPoint all =
      for_each_step(times, [&](RocPoint /*before*/, RocPoint after) { points.push_back(after); });
  if (all.true_positives == 0 || all.false_positives == 0) return {};
  for (auto& [across, up] : points) {
    across /= all.false_positives;
    up /= all.true_positives;
  }
  return points;
}

double Ranking::auc(Times times) const {
  double area = 0;
  const RocPoint all = for_each_step(times, [&](RocPoint before, RocPoint after) {
    area += (after.false_positives - before.false_positives) *
            (after.true_positives + before.true_positives) / 2;
  });
  const double pairs = all.true_positives * all.false_positives;
  return pairs > 0 ? area / pairs : std::nan("");
}

double Ranking::average_precision(Times times) const {
  double sum = 0;
  const RocPoint all = for_each_step(times, [&](RocPoint before, RocPoint after) {
    if (const double found = after.true_positives - before.true_positives; found > 0)
      sum += found * after.true_positives / (after.true_positives + after.false_positives);
  });
  return all.true_positives * all.false_positives > 0 ? sum / all.true_positives : std::nan("");
}

}  // namespace voxtrain
