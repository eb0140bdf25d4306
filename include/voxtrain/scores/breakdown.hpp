#pragma once
// Scores for each value of a column, such as the site.

#include <string>
#include <vector>
#include "voxtrain/scores/table.hpp"

namespace voxtrain {

/// Of any column but the source.
constexpr std::size_t most_cohorts = 256;
constexpr const char* breakdown_csv_titles = "column,cell,cases,label,name,metric,value,low,high\n";

void check_cohorts(const std::string& column, std::size_t values);

/// The cases that have one value in a column.
struct Cohort {
  std::string column;
  std::string value;
  Scores scores;

  /// "site: Leeds"
  [[nodiscard]] std::string title() const;
};

/// The source, if the cases have one, and the columns that were chosen.
std::vector<std::string> shown_columns(const Scores& scores);

/// For each value that a case which counts has, in order. Values that differ only in their
/// capitals, or in how a number is written, are one.
std::vector<Cohort> cohorts_by(const Scores& scores, const std::string& column);
/// By each of the shown columns in turn.
std::vector<Cohort> shown_cohorts(const Scores& scores);

}  // namespace voxtrain
