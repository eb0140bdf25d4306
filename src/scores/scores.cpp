#include "voxtrain/scores/scores.hpp"
#include <map>
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/predict/predict_task.hpp"
#include "voxtrain/scores/score_parts.hpp"

namespace voxtrain {
namespace {

/// `all` is of `count` cases, and `more` of `added`.
void pool(Caveats& all, std::size_t count, const Caveats& more, std::size_t added) {
  all.trained_on.resize(count);
  append(all.trained_on, more.trained_on);
  if (all.groups.empty() || more.groups.empty()) {
    all.groups.clear();
  } else {
    append(all.groups, more.groups);
  }
  for (const auto hashes : {&Caveats::voxels, &Caveats::references}) {
    (all.*hashes).resize(count);
    append(all.*hashes, more.*hashes);
  }
  all.leaves_out = all.leaves_out || more.leaves_out;
  all.may_be_trained_on = all.may_be_trained_on || more.may_be_trained_on;
  all.is_fitted = all.is_fitted || more.is_fitted;
  all.ignored_share = std::lerp(all.ignored_share, more.ignored_share,
                                static_cast<double>(added) / static_cast<double>(count + added));
}

}  // namespace

std::vector<std::size_t> Caveats::counted_rows(std::size_t cases) const {
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < cases; ++row) {
    if (counts(row)) rows.push_back(row);
  }
  return rows;
}

RowGroups Caveats::counted_groups(std::size_t cases) const {
  std::map<std::size_t, std::vector<std::size_t>> by_number;
  for (const std::size_t row : counted_rows(cases))
    by_number[row < groups.size() ? groups[row] : row].push_back(row);
  RowGroups all;
  for (auto& [number, rows] : by_number) all.push_back(std::move(rows));
  return all;
}

std::vector<int> Caveats::once_each(std::size_t cases) const {
  std::vector<int> times(cases);
  for (const std::size_t row : counted_rows(cases)) times[row] = 1;
  return times;
}

std::vector<Estimate> Caveats::estimate(
    std::size_t cases, const std::function<std::vector<double>(Times)>& statistics) const {
  const RowGroups all = counted_groups(cases);
  std::vector<int> times(cases);
  return bootstrap(all.size(), [&](Times drawn) {
    for (std::size_t group = 0; group < all.size(); ++group) {
      for (const std::size_t row : all[group]) times[row] = drawn[group];
    }
    return statistics(times);
  });
}

std::vector<std::string> Caveats::lines() const {
  std::vector<std::string> said;
  if (trained_count() > 0)
    said.push_back(concat("the model was trained on ", trained_count(), " of the cases, which ",
                          leaves_out ? "are left out of these means" : "flatter these means"));
  if (may_be_trained_on)
    said.emplace_back("it is not known whether the model's earlier training had any of the cases");
  if (is_fitted)
    said.emplace_back(
        "the release that made these scores chose components or thresholds on the same cases, "
        "which flatters them; train again for fair ones");
  if (ignored_share != 0)
    said.push_back(concat(
        "these scores are against partial labels: ",
        std::isnan(ignored_share) ? "some" : fixed(std::max(100 * ignored_share, 0.1), 1) + '%',
        " of the voxels are ignored, and so is any mistake there"));
  return said;
}

const Caveats& caveats_of(const Scores& scores) {
  return std::visit([](const auto& known) -> const Caveats& { return known.caveats; }, scores);
}

const std::vector<std::string>& cases_of(const Scores& scores) {
  return std::visit(
      [](const auto& known) -> const std::vector<std::string>& { return known.cases; }, scores);
}

CaseIdentity identity_of(const Scores& scores, std::size_t row) {
  const auto in = [row](const std::vector<std::uint64_t>& hashes) {
    return row < hashes.size() ? hashes[row] : 0;
  };
  return {cases_of(scores)[row], in(caveats_of(scores).voxels), in(caveats_of(scores).references)};
}

std::int64_t counted_cases(const Scores& scores) {
  return std::ssize(caveats_of(scores).counted_rows(cases_of(scores).size()));
}

double headline(const Scores& scores) {
  const std::vector<int> times = caveats_of(scores).once_each(cases_of(scores).size());
  return std::visit([&](const auto& known) { return headlines_of(known).score(times).back(); },
                    scores);
}

double Headlines::ranking(const std::vector<double>& scores) const {
  Mean mean;
  for (std::size_t label = 0; label < weights.size(); ++label)
    mean.add(weights[label] * scores[label]);
  return std::isnan(mean.value()) ? scores.back() : mean.value();
}

double ranking(const Scores& scores) {
  const Headlines headlines =
      std::visit([](const auto& known) { return headlines_of(known); }, scores);
  return headlines.ranking(headlines.score(caveats_of(scores).once_each(cases_of(scores).size())));
}

Metric headline_metric(const Task& task) { return part_of<PredictTask>(task).headline(); }

std::optional<Scores> by_group(const Scores& scores) {
  const RowGroups groups = caveats_of(scores).counted_groups(cases_of(scores).size());
  if (std::ssize(groups) == counted_cases(scores)) return std::nullopt;
  return std::visit([&](const auto& known) { return Scores(merged(known, groups)); }, scores);
}

std::string describe_groups(const Scores& scores) {
  const std::optional<Scores> groups = by_group(scores);
  if (!groups) return {};
  const std::string table = std::visit([](const auto& known) { return table_of(known); }, *groups);
  return concat(
      table.substr(table.rfind('\n') + 1), " over ",
      counted(std::ssize(caveats_of(scores).counted_groups(cases_of(scores).size())), "group"));
}

std::string describe(const Scores& scores) {
  std::string text;
  for (const std::string& line : caveats_of(scores).lines()) text += concat("note: ", line, '\n');
  if (const std::string line = describe_groups(scores); !line.empty())
    text += concat("by group: ", line, '\n');
  return concat(text, std::visit([](const auto& known) { return table_of(known); }, scores),
                " over ", counted(counted_cases(scores), "case"), '\n');
}

std::string show(const Estimate& estimate, int decimals) {
  if (std::isnan(estimate.value)) return "none";
  return fixed(estimate.value, decimals) +
         (std::isnan(estimate.low) ? ""
                                   : concat(" (", fixed(estimate.low, decimals), " to ",
                                            fixed(estimate.high, decimals), ')'));
}

void pool(Scores& all, const Scores& more) {
  std::visit(
      [&]<class Kind>(Kind& known) {
        const Kind* other = std::get_if<Kind>(&more);
        require(other != nullptr && append_values(known, *other),
                "it has other labels, units or surface tolerance than the runs before it; give "
                "runs on one dataset");
        pool(known.caveats, known.cases.size(), other->caveats, other->cases.size());
        append(known.cases, other->cases);
      },
      all);
}

}  // namespace voxtrain
