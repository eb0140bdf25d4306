#include "voxtrain/infer/scores.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>

#include "voxtrain/infer/scores_json.hpp"

namespace voxtrain {
namespace {

constexpr double no_score = std::numeric_limits<double>::quiet_NaN();

struct Mean {
  void add(double value) {
    if (std::isnan(value)) return;
    sum += value;
    ++count;
  }
  [[nodiscard]] double value() const { return count > 0 ? sum / count : no_score; }

  double sum = 0;
  int count = 0;
};

std::string show_score(double dice) { return std::isnan(dice) ? "none" : fixed(dice, 4); }

}  // namespace

Scores::Scores(std::vector<std::string> case_names, const std::vector<LabelPlan>& label_plans,
               const std::vector<Overlap>& overlaps)
    : cases(std::move(case_names)), dice(cases.size() * label_plans.size(), no_score) {
  std::map<std::int64_t, std::size_t> column_of;
  for (const LabelPlan& label : label_plans) {
    column_of[label.value] = labels.size();
    labels.push_back({.label = label});
  }
  for (const Overlap& overlap : overlaps) {
    const std::size_t column = column_of.at(overlap.label);
    dice.at(overlap.case_index * labels.size() + column) = overlap.dice();
    if (overlap.reference == 0) ++labels[column].false_positives;
  }
  Mean over_labels;
  for (std::size_t column = 0; column < labels.size(); ++column) {
    Mean over_cases;
    for (std::size_t row = 0; row < cases.size(); ++row)
      over_cases.add(dice[row * labels.size() + column]);
    labels[column].dice = over_cases.value();
    labels[column].cases = over_cases.count;
    labels[column].absent = static_cast<int>(cases.size()) - over_cases.count;
    over_labels.add(over_cases.value());
  }
  mean_dice = over_labels.value();
}

std::string Scores::describe() const {
  using std::setw;
  std::string table = "label    Dice  cases  absent  false positive\n";
  for (const LabelScore& score : labels) {
    table += concat(setw(5), score.label.value, setw(8), show_score(score.dice), setw(7),
                    score.cases, setw(8), score.absent, setw(16), score.false_positives,
                    score.label.name.empty() ? "" : "  ", score.label.name, '\n');
  }
  return concat(table, "mean Dice ", show_score(mean_dice), " over ",
                counted(std::ssize(cases), "case"), '\n');
}

Json json_of(const Scores& scores) {
  Json labels = Json::object();
  for (const LabelScore& score : scores.labels) {
    Json& entry = labels[concat(score.label.value)];
    if (!score.label.name.empty()) entry["name"] = score.label.name;
    entry.update({{"dice", score.dice},
                  {"cases", score.cases},
                  {"absent", score.absent},
                  {"false_positives", score.false_positives}});
  }
  // Built as a list, since inserting by key searches all the keys so far.
  std::vector<std::pair<std::string, Json>> cases;
  auto dice = scores.dice.begin();
  for (const std::string& name : scores.cases) {
    Json& entry = cases.emplace_back(name, Json::object()).second;
    for (const LabelScore& score : scores.labels)
      entry[concat(score.label.value)] = {{"dice", *dice++}};
  }
  return {{"mean_dice", scores.mean_dice},
          {"labels", labels},
          {"cases", Json::object_t(cases.begin(), cases.end())}};
}

}  // namespace voxtrain
