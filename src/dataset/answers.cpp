#include "voxtrain/dataset/answers.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <regex>
#include <set>
#include <utility>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/statistics.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/dataset/case_names.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain {
namespace {

/// Only if some cell cannot be a thousand and more, and none has a point.
bool has_decimal_commas(const Table& table, int column) {
  static const std::regex decimal(R"([-+]?\d*,\d+([eE][-+]?\d+)?)");
  static const std::regex thousands(R"([-+]?[1-9]\d{0,2},\d{3})");
  bool is_certain = false;
  for (const Row& row : table.rows) {
    const std::string& cell = row[column];
    if (cell.find('.') != std::string::npos) return false;
    is_certain = is_certain || (cell.size() < 40 && std::regex_match(cell, decimal) &&
                                !std::regex_match(cell, thousands));
  }
  return is_certain;
}

std::optional<double> yes_or_no(const std::string& cell) {
  const std::string word = lower_case(cell);
  if (std::ranges::count(std::array{"true", "t", "yes", "y"}, word) > 0) return 1;
  if (std::ranges::count(std::array{"false", "f", "no", "n"}, word) > 0) return 0;
  return parse_number(cell);
}

/// The greatest of some sorted numbers that no wide gap parts from the bulk of them.
double last_usual(const std::vector<double>& sorted) {
  constexpr double wide = 4;
  const double start = sorted[sorted.size() / 4];
  for (std::size_t i = 3 * sorted.size() / 4; i + 1 < sorted.size(); ++i) {
    if (sorted[i] > start && sorted[i + 1] - sorted[i] > wide * (sorted[i] - start))
      return sorted[i];
  }
  return sorted.back();
}

Doubts outlying_answers(const Dataset& dataset, std::size_t label) {
  std::vector<double> rising;
  for (const CaseFiles& files : dataset.cases) {
    if (!std::isnan(files.answers[label])) rising.push_back(files.answers[label]);
  }
  constexpr std::size_t fewest = 8;
  if (rising.size() < fewest) return {};
  std::ranges::sort(rising);
  std::vector<double> negated(rising.size());
  std::ranges::transform(rising, negated.rbegin(), std::negate{});
  const double low = -last_usual(negated);
  const double high = last_usual(rising);
  std::vector<std::string> names;
  for (const CaseFiles& files : dataset.cases) {
    if (files.answers[label] < low || files.answers[label] > high) names.push_back(files.name);
  }
  if (names.empty()) return {};
  return {doubt_of(names, Doubt::labels, abridged(dataset.labelling.labels[label].name),
                   " is far outside the others' ", low, " to ", high,
                   "; if such a number means unknown, leave the cell empty")};
}

Doubts unknown_answers(const Path& source, const Dataset& dataset) {
  std::vector<std::string> counts;
  bool is_mostly_blank = false;
  for (std::size_t label = 0; label < dataset.labelling.labels.size(); ++label) {
    const auto unknown = std::ranges::count_if(
        dataset.cases, [&](const CaseFiles& files) { return std::isnan(files.answers[label]); });
    if (unknown > 0)
      counts.push_back(
          concat(unknown, " for ", abridged(dataset.labelling.labels[label].name, 40)));
    is_mostly_blank = is_mostly_blank || 2 * unknown > std::ssize(dataset.cases);
  }
  if (counts.empty()) return {};
  const bool are_findings = dataset.task == Task(tasks::Findings());
  return {doubt_about(source, is_mostly_blank && are_findings ? Doubt::labels : Doubt::columns,
                      "of ", dataset.cases.size(),
                      " answers, these are unknown, and so are neither "
                      "learnt nor scored: ",
                      some_of(counts, 20),
                      are_findings ? "; where an empty cell means absent, write 0" : "")};
}

}  // namespace

std::string unless_missing(const std::string& cell) {
  constexpr std::array marks{"na", "n/a", "#n/a", "nan", "null", "<na>"};
  return std::ranges::count(marks, lower_case(cell)) > 0 ? "" : cell;
}

AnswerColumns::AnswerColumns(const Table& table, const Path& file) {
  std::set<std::string> names;
  for (int index = 0; index < std::ssize(table.header); ++index) {
    const std::string& plain = table.header[index];
    const bool is_finding = plain.starts_with("finding_");
    if (!is_finding && plain != "value" && !plain.starts_with("value_")) continue;
    const std::string& title = table.titles[index];
    require(empty() || is_finding == are_findings_, file.string(),
            ": has both findings and values, and a model learns one kind; rename the column ",
            abridged(title), ", or those before it");
    are_findings_ = is_finding;
    const std::string name = plain == "value" ? plain : trimmed(title.substr(plain.find('_') + 1));
    require(!name.empty() && names.insert(lower_case(name)).second, file.string(), ": its column ",
            abridged(title), " has no name of its own; rename it");
    require(names.size() <= max_classes, file.string(), ": has over ", max_classes,
            " findings or values; remove some");
    columns_.push_back({index, abridged(title), name, has_decimal_commas(table, index)});
  }
}

Task AnswerColumns::task() const {
  return are_findings_ ? Task(tasks::Findings()) : tasks::Regression();
}

std::vector<LabelPlan> AnswerColumns::labels() const {
  std::vector<LabelPlan> labels;
  for (const Column& column : columns_)
    labels.push_back({column.name, static_cast<int>(labels.size())});
  return labels;
}

std::vector<int> AnswerColumns::indices() const {
  std::vector<int> all(columns_.size());
  std::ranges::transform(columns_, all.begin(), &Column::index);
  return all;
}

float AnswerColumns::answer_in(std::string cell, const Column& column) const {
  if (unless_missing(cell).empty() || lower_case(cell) == "-nan") return std::nanf("");
  const std::string said = concat("its ", column.title, " is \"", abridged(cell, 40), "\"; ");
  if (column.has_decimal_commas) std::ranges::replace(cell, ',', '.');
  const double answer = (are_findings_ ? yes_or_no(cell) : parse_number(cell)).value_or(HUGE_VAL);
  require(!are_findings_ || answer == 0 || answer == 1, said,
          "give 0 or 1, or nothing where it is unknown or uncertain");
  require(std::abs(answer) < 1e18, said,
          "give a plain number, with a point for decimals and no units, or nothing where it is "
          "unknown");
  return static_cast<float>(answer);
}

void AnswerColumns::fill_in(const Row& row, const Path& folder, ArrayReader& arrays,
                            std::span<CaseFiles> cases) const {
  for (const Column& column : columns_) {
    const std::string& cell = row[column.index];
    if (cell.find_first_of(":[") == std::string::npos || !ArrayName::of(cell)) {
      require(cases.size() == 1 || unless_missing(cell).empty(), "its ", column.title,
              " is one answer for ", cases.size(), " cases; name an array that ends in ",
              every_entry);
      for (CaseFiles& files : cases) files.answers.push_back(answer_in(cell, column));
      continue;
    }
    const std::vector<Path> entries = entries_of(path_from(cell, folder), arrays);
    require(entries.size() == cases.size(), "its cells stand for ", cases.size(), " and for ",
            counted(std::ssize(entries), "case"), "; end each in ", every_entry,
            ", and give the arrays as many entries");
    for (std::size_t i = 0; i < cases.size(); ++i) {
      const float number = arrays.read_number(ArrayName::of(entries[i]).value_or(ArrayName()));
      cases[i].answers.push_back(answer_in(concat(std::setprecision(9), number), column));
    }
  }
}

void check_answers(const Path& source, Dataset& dataset) {
  // Bad rows are listed later, and may be why a column seems to lack answers.
  for (std::size_t label = 0; label < dataset.labelling.labels.size() && dataset.problems.empty();
       ++label) {
    std::set<float> seen;
    for (const CaseFiles& files : dataset.cases) {
      if (seen.size() < 2 && !std::isnan(files.answers[label])) seen.insert(files.answers[label]);
    }
    require(seen.size() > 1, source.string(), ": its column for ",
            abridged(dataset.labelling.labels[label].name),
            seen.empty() ? " is empty"
                         : concat(" has only ", *seen.begin(), " and empty cells, to seven digits"),
            ", so nothing can be learnt from it; fill in the other answers, or remove the column");
  }
  for (std::size_t label = 0; label < dataset.labelling.labels.size(); ++label)
    append(dataset.doubts, outlying_answers(dataset, label));
  append(dataset.doubts, unknown_answers(source, dataset));
  std::vector<std::string> silent;
  for (const CaseFiles& files : dataset.cases) {
    if (std::ranges::all_of(files.answers, [](float answer) { return std::isnan(answer); }))
      silent.push_back(files.name);
  }
  if (!silent.empty())
    dataset.doubts.push_back(
        doubt_of(silent, Doubt::labels, "no answer is given, so nothing is learnt or scored"));
}

void reorder_answers(const Path& source, const Labelling& stored, Dataset& dataset) {
  std::vector<int> places;
  for (const LabelPlan& label : dataset.labelling.labels) {
    const auto found =
        std::ranges::find(stored.labels, lower_case(label.name),
                          [](const LabelPlan& known) { return lower_case(known.name); });
    require(found != stored.labels.end(), source.string(), ": has a column for ",
            abridged(label.name),
            ", and the store has none; remove it, or pack all the cases anew");
    places.push_back(found->value);
  }
  for (const LabelPlan& label : stored.labels) {
    if (std::ranges::count(places, label.value) == 0) dataset.absent_answers.push_back(label.value);
  }
  if (places.size() < stored.labels.size())
    dataset.doubts.push_back(doubt_about(
        source, Doubt::labels,
        "lacks some of the store's columns, whose answers are taken for unknown in its cases"));
  for (CaseFiles& files : dataset.cases) {
    const std::vector<float> given =
        std::exchange(files.answers, std::vector(stored.labels.size(), std::nanf("")));
    for (std::size_t i = 0; i < given.size(); ++i) files.answers[places[i]] = given[i];
  }
  dataset.labelling = stored;
}

std::vector<Scale> scales_of(const Dataset& dataset) {
  std::vector<Scale> scales;
  for (std::size_t label = 0; label < dataset.labelling.labels.size(); ++label) {
    Mean mean;
    Mean square;
    for (const CaseFiles& files : dataset.cases) mean.add(files.answers[label]);
    for (const CaseFiles& files : dataset.cases)
      square.add(std::pow(files.answers[label] - mean.value(), 2));
    scales.push_back(square.value() > 0 ? Scale{mean.value(), std::sqrt(square.value())} : Scale());
  }
  return scales;
}

}  // namespace voxtrain
