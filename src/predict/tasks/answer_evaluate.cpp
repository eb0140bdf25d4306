#include <algorithm>
#include <cmath>

#include "../stamps.hpp"
#include "evaluations.hpp"
#include "voxtrain/cluster/shared_doubts.hpp"
#include "voxtrain/dataset/manifest.hpp"
#include "voxtrain/scores/answer_scores.hpp"

namespace voxtrain {
namespace {

/// A table of predictions, beside the references of the same names.
class PairedAnswers {
 public:
  /// The labels are those that have a column that begins with `prefix`.
  PairedAnswers(const Task& task, const Path& file, const std::string& prefix,
                const EvaluateOptions& options)
      : file_(file), read_(read_predictions(file)) {
    std::vector<int> columns;
    for (int column = 0; column < std::ssize(read_.header); ++column) {
      const bool is_bare = read_.header[column] + '_' == prefix;
      if (!is_bare && !read_.header[column].starts_with(prefix)) continue;
      columns.push_back(column);
      labels_.push_back(is_bare ? read_.header[column]
                                : read_.titles[column].substr(prefix.size()));
    }
    require(!columns.empty() && !read_.rows.empty(), file.string(),
            ": needs a row for each case, and columns ", prefix, "NAME to go with those of ",
            options.references.string(), "; give what `voxtrain predict` wrote");
    std::vector<std::string> cases;
    for (const Row& row : read_.rows) cases.push_back(from_csv_text(row[read_.column("case")]));
    const std::vector<float> predicted = numbers_in(columns);
    scores = answer_scores(task, std::move(cases), labels_, predicted);
    scores.caveats.trained_on = trained_rows(file, scores.cases, predicted);
    add_references(options);
  }

  /// [case][label]; empty unless each label has a column with that prefix.
  [[nodiscard]] std::vector<float> numbers_under(const std::string& prefix) const {
    std::vector<int> columns;
    for (const std::string& label : labels_) {
      const auto found = std::ranges::find(read_.titles, prefix + label);
      if (found == read_.titles.end()) return {};
      columns.push_back(static_cast<int>(found - read_.titles.begin()));
    }
    return numbers_in(columns);
  }

  Scores scores;

 private:
  [[nodiscard]] std::vector<float> numbers_in(const std::vector<int>& columns) const {
    std::vector<float> numbers;
    for (std::size_t i = 0; i < read_.rows.size(); ++i) {
      for (const int column : columns) {
        const double number = parse_number(read_.rows[i][column]).value_or(HUGE_VAL);
        require(std::abs(number) < 1e30, file_.string(), ": line ", read_.lines[i],
                " has no number for ", abridged(read_.titles[column]), "; correct it");
        numbers.push_back(static_cast<float>(number));
      }
    }
    return numbers;
  }

  void add_references(const EvaluateOptions& options) {
    std::vector<LabelPlan> listed =
        read_manifest(options.references, ManifestUse::scoring, options.reading).labelling.labels;
    std::vector<int> places;
    Doubts doubts;
    for (const std::string& name : labels_) {
      const auto found = std::ranges::find(
          listed, lower_case(name), [](const LabelPlan& label) { return lower_case(label.name); });
      places.push_back(found == listed.end() ? -1 : found->value);
      if (found == listed.end())
        doubts.push_back(doubt_about(options.references, Doubt::labels, "has no column for ",
                                     abridged(name), ", which gets no score"));
      if (found != listed.end()) listed.erase(found);
    }
    require(doubts.size() < places.size(), options.references.string(), ": has no column for ",
            abridged(some_of(labels_)), "; name its columns as they were for `pack`");
    for (const LabelPlan& label : listed)
      doubts.push_back(doubt_about(file_, Doubt::labels, "has no prediction of ",
                                   abridged(label.name), ", which gets no score"));
    heed(doubts, options.scrutiny, options.references);

    const std::vector<CaseFiles> references = pair_up(scores.cases, options);
    scores.caveats.groups = groups_of(references);
    for (const CaseFiles& files : references) {
      for (const int place : places)
        scores.cells[Scores::truth].push_back(place < 0 ? std::nanf("") : files.answers[place]);
    }
  }

  Path file_;
  Table read_;
  std::vector<std::string> labels_;
};

}  // namespace

Scores evaluate_findings(const Path& file, const EvaluateOptions& options) {
  const PairedAnswers paired(tasks::Findings(), file, "p_", options);
  Scores scores = paired.scores;
  const auto [least, most] = std::ranges::minmax(scores.cells[Scores::predicted]);
  require(least >= 0 && most <= 1.001F, file.string(),
          ": has a probability that is not from 0 to 1; correct it");
  if (const std::vector<float> found = paired.numbers_under("finding_"); !found.empty()) {
    std::ranges::transform(found, scores.cells[Scores::found].begin(),
                           [](float flag) { return flag > 0 ? 1 : 0; });
    std::ranges::fill(scores.thresholds, std::nanf(""));
  }
  return scores;
}

Scores evaluate_values(const Path& file, const EvaluateOptions& options) {
  return PairedAnswers(tasks::Regression(), file, "value_", options).scores;
}

}  // namespace voxtrain
