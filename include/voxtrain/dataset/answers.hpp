#pragma once
// A manifest's findings and numbers.

#include <string>
#include <vector>

#include "voxtrain/dataset/dataset.hpp"
#include "voxtrain/text/table.hpp"

namespace voxtrain {

/// Nothing for what R, pandas and spreadsheets write for an empty cell.
std::string unless_missing(const std::string& cell);

/// The columns finding_NAME, or value and value_NAME.
class AnswerColumns {
 public:
  AnswerColumns() = default;
  AnswerColumns(const Table& table, const Path& file);

  [[nodiscard]] bool empty() const { return columns_.empty(); }
  [[nodiscard]] Task task() const;
  [[nodiscard]] std::vector<LabelPlan> labels() const;
  [[nodiscard]] std::vector<int> indices() const;
  /// Of the `cases` that a row stands for. A cell may name an array, with an entry for each.
  void fill_in(const Row& row, const Path& folder, ArrayReader& arrays,
               std::span<CaseFiles> cases) const;

 private:
  struct Column {
    int index;
    std::string title;
    std::string name;
    bool has_decimal_commas;
  };

  [[nodiscard]] float answer_in(std::string cell, const Column& column) const;

  std::vector<Column> columns_;
  bool are_findings_ = false;
};

/// Refuses a column that nothing can be learnt from, and tells of unknown and outlying answers.
void check_answers(const Path& source, Dataset& dataset);
/// Into the order of the `stored` labels, which must have them all.
void reorder_answers(const Path& source, const Labelling& stored, Dataset& dataset);
std::vector<Scale> scales_of(const Dataset& dataset);

}  // namespace voxtrain
