#include "voxtrain/scores/comparison.hpp"

#include <map>
#include <set>

#include "voxtrain/base/error.hpp"

namespace voxtrain {
namespace {

/// What scores from before there were hashes can tell of a case's reference.
std::vector<double> reference_in(const Scores& scores, std::size_t row) {
  if (!traits_of(scores.task).has_labels) return {};      // its blocks are hidden by chance
  const double unit = scores.in_pixels ? 1.0 / 1000 : 1;  // earlier releases took a pixel for 1 mm
  std::vector<double> values;
  for (std::size_t label = 0; label < scores.labels.size(); ++label)
    values.push_back(scores.are_of_masks()
                         ? std::fmax(scores.at(Scores::reference_volume, row, label), 0) * unit
                         : std::fmin(scores.at(Scores::truth, row, label), HUGE_VAL));
  return values;
}

bool are_alike(const Scores& first, std::size_t row, const Scores& second, std::size_t other_row) {
  CaseIdentity other = identity_of(second, other_row);
  other.name = first.cases[row];
  return relation_of(identity_of(first, row), other) == Relation::same &&
         reference_in(first, row) == reference_in(second, other_row);
}

/// The rows of the cases that count for both: one scan under any name, or else one name.
std::vector<std::array<std::size_t, 2>> pair_rows(const Scores& first, const Scores& second) {
  std::map<std::string, std::size_t> by_name;
  std::map<std::uint64_t, std::size_t> by_voxels;
  for (const std::size_t row : second.counted_rows()) {
    by_name[second.cases[row]] = row;
    by_voxels[identity_of(second, row).voxels] = row;
  }
  by_voxels.erase(0);
  std::set<std::size_t> taken;
  std::vector<std::array<std::size_t, 2>> pairs;
  for (const std::size_t row : first.counted_rows()) {
    const CaseIdentity own = identity_of(first, row);
    std::optional<std::size_t> other;
    if (by_name.contains(own.name)) other = by_name[own.name];
    if (by_voxels.contains(own.voxels) &&
        (!other || identity_of(second, *other).voxels != own.voxels))
      other = by_voxels[own.voxels];
    if (other && taken.insert(*other).second) pairs.push_back({row, *other});
  }
  return pairs;
}

std::vector<std::string> titles_of(const Scores& scores) {
  std::vector<std::string> titles;
  for (const Scores::Label& label : scores.labels)
    titles.push_back(label.name.empty() ? label.key : label.name);
  return titles;
}

/// `unlike` are the cases whose scans or references differ between the two.
std::vector<std::string> obstacles_to(const PairedScores& paired, const Scores& first,
                                      const Scores& second,
                                      const std::vector<std::string>& unlike) {
  // With fewer, a bootstrap's interval is far too narrow.
  constexpr int enough = 10;
  std::vector<std::string> obstacles;
  if (paired.groups < enough)
    obstacles.push_back(concat("it takes ", enough,
                               paired.groups < paired.cases ? " groups" : " cases",
                               " to name a winner; compare more folds"));
  if (!unlike.empty())
    obstacles.push_back(concat("they were scored on other scans or references for ",
                               some_of(unlike), "; `evaluate` both against the same ones"));
  // Thresholds do not enter the headline score of findings.
  if (first.are_of_masks() && (first.caveats.is_fitted || second.caveats.is_fitted))
    obstacles.emplace_back("a score that was fitted to its cases shows no winner");
  if (std::max(first.caveats.ignored_share, second.caveats.ignored_share) > 0.5)
    obstacles.emplace_back(
        "scribbles hide most mistakes, and show no winner; pack with a full_mask");
  return obstacles;
}

}  // namespace

bool share_a_case(const Scores& first, const Scores& second) {
  return !pair_rows(first, second).empty();
}

PairedScores pair_scores(const Scores& first, const Scores& second) {
  const std::vector<std::string> labels = titles_of(first);
  require(first.task == second.task && labels == titles_of(second),
          "they are for other tasks or labels; compare runs on one dataset");

  const std::vector<std::array<std::size_t, 2>> pairs = pair_rows(first, second);
  Caveats shared;
  std::vector<std::string> unlike;
  for (const auto& [row, other_row] : pairs) {
    if (!are_alike(first, row, second, other_row)) unlike.push_back(first.cases[row]);
    if (!first.caveats.groups.empty())
      shared.groups.push_back(first.caveats.groups[row]);
    else if (!second.caveats.groups.empty())
      shared.groups.push_back(second.caveats.groups[other_row]);
  }
  require(!pairs.empty(), "they have no held-out case in common; compare runs on the same folds");

  const std::array rankers{ranker_for(first, first), ranker_for(second, first)};
  std::array times{std::vector<int>(first.cases.size()), std::vector<int>(second.cases.size())};
  const std::vector<Estimate> estimates = shared.estimate(pairs.size(), [&](Times drawn) {
    for (std::size_t i = 0; i < pairs.size(); ++i)
      times[0][pairs[i][0]] = times[1][pairs[i][1]] = drawn[i];
    const std::vector<double> before = rankers[0](times[0]);
    const std::vector<double> after = rankers[1](times[1]);
    std::vector<double> statistics;
    for (std::size_t i = 0; i < before.size(); ++i)
      statistics.insert(statistics.end(), {before[i], after[i], after[i] - before[i]});
    return statistics;
  });

  const auto line = [&](std::size_t i, const std::string& label) {
    return PairedScores::Line{label, estimates[3 * i].value, estimates[3 * i + 1].value,
                              estimates[3 * i + 2]};
  };
  PairedScores paired{.metric = headline_metric(first.task),
                      .overall = line(labels.size(), ""),
                      .cases = std::ssize(pairs),
                      .groups = std::ssize(shared.counted_groups(pairs.size()))};
  for (const std::string& label : labels)
    paired.by_label.push_back(line(paired.by_label.size(), label));
  paired.obstacles = obstacles_to(paired, first, second, unlike);
  const Estimate& difference = paired.overall.difference;
  if (paired.obstacles.empty() && (difference.low > 0 || difference.high < 0))
    paired.winner = (difference.low > 0) != paired.metric.is_error ? "second" : "first";
  return paired;
}

}  // namespace voxtrain
