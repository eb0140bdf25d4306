#include "voxtrain/scores/comparison.hpp"

#include <map>
#include <set>

#include "voxtrain/scores/score_parts.hpp"

namespace voxtrain {

namespace {

/// What scores from before there were hashes can tell of a case's reference.
std::vector<double> reference_in(const MaskScores& scores, std::size_t row) {
  const double unit = scores.in_pixels ? 1.0 / 1000 : 1;  // earlier releases took a pixel for 1 mm
  std::vector<double> volumes;
  for (std::size_t label = 0; label < scores.labels.size(); ++label)
    volumes.push_back(std::fmax(scores.at(MaskScores::reference_volume, row, label), 0) * unit);
  return volumes;
}

std::vector<double> reference_in(const ClassScores& scores, std::size_t row) {
  return {1.0 * scores.truth[row]};
}

std::vector<double> reference_in(const AnswerTable& scores, std::size_t row) {
  std::vector<double> truths;
  for (std::size_t label = 0; label < scores.labels.size(); ++label)
    truths.push_back(std::fmin(scores.truth[scores.cell(row, label)], HUGE_VAL));
  return truths;
}

/// Its blocks are hidden by chance.
std::vector<double> reference_in(const RestorationScores& /*scores*/, std::size_t /*row*/) {
  return {};
}

bool are_alike(const Scores& first, std::size_t row, const Scores& second, std::size_t other_row) {
  const auto reference = [](const Scores& scores, std::size_t which) {
    return std::visit([&](const auto& known) { return reference_in(known, which); }, scores);
  };
  CaseIdentity other = identity_of(second, other_row);
  other.name = cases_of(first)[row];
  return relation_of(identity_of(first, row), other) == Relation::same &&
         reference(first, row) == reference(second, other_row);
}

/// The rows of the cases that count for both: one scan under any name, or else one name.
std::vector<std::array<std::size_t, 2>> pair_rows(const Scores& first, const Scores& second) {
  std::map<std::string, std::size_t> by_name;
  std::map<std::uint64_t, std::size_t> by_voxels;
  for (const std::size_t row : caveats_of(second).counted_rows(cases_of(second).size())) {
    by_name[cases_of(second)[row]] = row;
    by_voxels[identity_of(second, row).voxels] = row;
  }
  by_voxels.erase(0);
  std::set<std::size_t> taken;
  std::vector<std::array<std::size_t, 2>> pairs;
  for (const std::size_t row : caveats_of(first).counted_rows(cases_of(first).size())) {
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

}  // namespace

PairedScores pair_scores(const Scores& first, const Scores& second) {
  const auto headlines = [](const Scores& scores) {
    return std::visit([](const auto& known) { return headlines_of(known); }, scores);
  };
  const std::array both{headlines(first), headlines(second)};
  require(first.index() == second.index() && both[0].labels == both[1].labels,
          "they are for other tasks or labels; compare runs on one dataset");

  const std::vector<std::array<std::size_t, 2>> pairs = pair_rows(first, second);
  Caveats shared;
  std::vector<std::string> unlike;
  for (const auto& [row, other_row] : pairs) {
    if (!are_alike(first, row, second, other_row)) unlike.push_back(cases_of(first)[row]);
    if (!caveats_of(first).groups.empty())
      shared.groups.push_back(caveats_of(first).groups[row]);
    else if (!caveats_of(second).groups.empty())
      shared.groups.push_back(caveats_of(second).groups[other_row]);
  }
  require(!pairs.empty(), "they have no held-out case in common; compare runs on the same folds");

  std::array times{std::vector<int>(cases_of(first).size()),
                   std::vector<int>(cases_of(second).size())};
  const std::vector<Estimate> estimates = shared.estimate(pairs.size(), [&](Times drawn) {
    for (std::size_t i = 0; i < pairs.size(); ++i)
      times[0][pairs[i][0]] = times[1][pairs[i][1]] = drawn[i];
    std::vector<double> before = both[0].score(times[0]);
    std::vector<double> after = both[1].score(times[1]);
    before.back() = both[0].ranking(before);
    after.back() = both[0].ranking(after);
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
                      .groups = std::ssize(shared.counted_groups(pairs.size())),
                      .unlike = unlike};
  for (const std::string& label : both[0].labels)
    paired.by_label.push_back(line(paired.by_label.size(), label));
  return paired;
}

}  // namespace voxtrain
