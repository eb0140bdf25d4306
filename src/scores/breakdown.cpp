#include "voxtrain/scores/breakdown.hpp"

#include <algorithm>
#include <map>
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/text.hpp"
#include "voxtrain/base/vectors.hpp"

namespace voxtrain {

std::string Cohort::title() const {
  return concat(column, ": ", value.empty() ? "(empty)" : value);
}

std::vector<std::string> shown_columns(const Scores& scores) {
  std::vector<std::string> names;
  if (scores.caveats.columns.contains(source_column)) names.emplace_back(source_column);
  for (const std::string& name : scores.chosen_columns) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

void check_cohorts(const std::string& column, std::size_t values) {
  require<UsageError>(column == source_column || values <= most_cohorts, "--by ", column,
                      ": it has ", values, " values, and at most ", most_cohorts,
                      " are scored apart; add a column that sorts them into ranges");
}

std::vector<Cohort> cohorts_by(const Scores& scores, const std::string& column) {
  const std::vector<std::string>& cells = scores.caveats.columns.at(column);
  // Numbers come first, by their size.
  std::map<std::pair<double, std::string>, RowList> rows;
  for (const std::size_t row : scores.counted_rows()) {
    const std::string& cell = cells[row];
    const std::optional<double> number = parse_number(cell);
    if (column == source_column)
      rows[{0, cell}].push_back(row);
    else if (number && std::isfinite(*number))
      rows[{*number, lower_case(cell)}].push_back(row);
    else
      rows[{HUGE_VAL, lower_case(cell)}].push_back(row);
  }

  check_cohorts(column, rows.size());
  std::vector<Cohort> cohorts;
  for (const auto& [key, own] : rows)
    cohorts.push_back({column, cells[own.front()], subset(scores, own)});
  return cohorts;
}

std::vector<Cohort> shown_cohorts(const Scores& scores) {
  std::vector<Cohort> cohorts;
  for (const std::string& column : shown_columns(scores))
    append(cohorts, cohorts_by(scores, column));
  return cohorts;
}

}  // namespace voxtrain
