#include "voxtrain/infer/comparison.hpp"

#include <map>

#include "score_parts.hpp"

namespace voxtrain {

PairedScores pair_scores(const Scores& first, const Scores& second) {
  const auto headlines = [](const Scores& scores) {
    return std::visit([](const auto& known) { return headlines_of(known); }, scores);
  };
  const std::array both{headlines(first), headlines(second)};
  require(first.index() == second.index() && both[0].labels == both[1].labels,
          "they are for other tasks or labels; compare runs on one dataset");

  std::map<std::string, std::size_t> rows_of_second;
  for (const std::size_t row : caveats_of(second).counted_rows(cases_of(second).size()))
    rows_of_second[cases_of(second)[row]] = row;
  std::vector<std::array<std::size_t, 2>> pairs;
  Caveats shared;
  for (const std::size_t row : caveats_of(first).counted_rows(cases_of(first).size())) {
    const auto found = rows_of_second.find(cases_of(first)[row]);
    if (found == rows_of_second.end()) continue;
    pairs.push_back({row, found->second});
    if (!caveats_of(first).groups.empty())
      shared.groups.push_back(caveats_of(first).groups[row]);
    else if (!caveats_of(second).groups.empty())
      shared.groups.push_back(caveats_of(second).groups[found->second]);
  }
  require(!pairs.empty(), "they have no held-out case in common; compare runs on the same folds");

  std::array times{std::vector<int>(cases_of(first).size()),
                   std::vector<int>(cases_of(second).size())};
  const std::vector<Estimate> estimates = shared.estimate(pairs.size(), [&](Times drawn) {
    for (std::size_t i = 0; i < pairs.size(); ++i)
      times[0][pairs[i][0]] = times[1][pairs[i][1]] = drawn[i];
    const std::vector<double> before = both[0].score(times[0]);
    const std::vector<double> after = both[1].score(times[1]);
    std::vector<double> statistics;
    for (std::size_t i = 0; i < before.size(); ++i)
      statistics.insert(statistics.end(), {before[i], after[i], after[i] - before[i]});
    return statistics;
  });

  const auto line = [&](std::size_t i, const std::string& label) {
    return PairedScores::Line{label, estimates[3 * i].value, estimates[3 * i + 1].value,
                              estimates[3 * i + 2]};
  };
  PairedScores paired{.overall = line(both[0].labels.size(), ""),
                      .cases = std::ssize(pairs),
                      .groups = std::ssize(shared.counted_groups(pairs.size()))};
  for (const std::string& label : both[0].labels)
    paired.by_label.push_back(line(paired.by_label.size(), label));
  return paired;
}

}  // namespace voxtrain
