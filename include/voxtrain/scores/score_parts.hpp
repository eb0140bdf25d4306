// Each task's part of writing and pooling scores, and what those parts share.
#pragma once

#include "voxtrain/h5/file.hpp"
#include "voxtrain/plan/json.hpp"
#include "voxtrain/scores/scores.hpp"

namespace voxtrain {

/// Takes a row of summary.csv.
using AddMean = std::function<void(const std::string& label, const std::string& name,
                                   const char* metric, const Estimate& estimate)>;

/// The score by which models are compared.
struct Headlines {
  std::vector<std::string> labels;
  /// Of each label, and last over all. It refers to the scores that it came from.
  std::function<std::vector<double>(Times)> score;
  std::vector<double> weights;  ///< of labels that have different units

  /// From what `score` gave.
  [[nodiscard]] double ranking(const std::vector<double>& scores) const;
};

std::string table_of(const MaskScores& scores);
Headlines headlines_of(const MaskScores& scores);
std::string rows_of(const MaskScores& scores);
void list_means(const MaskScores& scores, const AddMean& add);
Json json_from(const MaskScores& scores);
void write_to(h5::File& file, const std::string& group, const MaskScores& scores);
/// With a nameless case for each group of rows.
MaskScores merged(const MaskScores& scores, const RowGroups& groups);
/// All but the cases and the caveats. False if the two cannot be pooled.
bool append_values(MaskScores& all, const MaskScores& more);
std::optional<MaskScores> read_mask_scores(const h5::File& file, const std::string& group);

std::string table_of(const ClassScores& scores);
Headlines headlines_of(const ClassScores& scores);
std::string rows_of(const ClassScores& scores);
void list_means(const ClassScores& scores, const AddMean& add);
Json json_from(const ClassScores& scores);
void write_to(h5::File& file, const std::string& group, const ClassScores& scores);
ClassScores merged(const ClassScores& scores, const RowGroups& groups);
bool append_values(ClassScores& all, const ClassScores& more);
std::optional<ClassScores> read_class_scores(const h5::File& file, const std::string& group);

std::string table_of(const FindingScores& scores);
Headlines headlines_of(const FindingScores& scores);
std::string rows_of(const FindingScores& scores);
void list_means(const FindingScores& scores, const AddMean& add);
Json json_from(const FindingScores& scores);
void write_to(h5::File& file, const std::string& group, const FindingScores& scores);
FindingScores merged(const FindingScores& scores, const RowGroups& groups);
std::optional<FindingScores> read_finding_scores(const h5::File& file, const std::string& group);

std::string table_of(const ValueScores& scores);
Headlines headlines_of(const ValueScores& scores);
std::string rows_of(const ValueScores& scores);
void list_means(const ValueScores& scores, const AddMean& add);
Json json_from(const ValueScores& scores);
void write_to(h5::File& file, const std::string& group, const ValueScores& scores);
ValueScores merged(const ValueScores& scores, const RowGroups& groups);
std::optional<ValueScores> read_value_scores(const h5::File& file, const std::string& group);

std::string table_of(const RestorationScores& scores);
Headlines headlines_of(const RestorationScores& scores);
std::string rows_of(const RestorationScores& scores);
void list_means(const RestorationScores& scores, const AddMean& add);
Json json_from(const RestorationScores& scores);
void write_to(h5::File& file, const std::string& group, const RestorationScores& scores);
RestorationScores merged(const RestorationScores& scores, const RowGroups& groups);
std::optional<RestorationScores> read_restoration_scores(const h5::File& file,
                                                         const std::string& group);

bool append_values(AnswerTable& all, const AnswerTable& more);
bool append_values(FindingScores& all, const FindingScores& more);

/// Of each column of a table, over some of its rows.
template <class Value>
std::vector<Value> means_over(const std::vector<std::size_t>& rows, const std::vector<Value>& table,
                              std::size_t columns) {
  std::vector<Value> means;
  for (std::size_t column = 0; column < columns; ++column) {
    Mean mean;
    for (const std::size_t row : rows) mean.add(table[row * columns + column]);
    means.push_back(static_cast<Value>(mean.value()));
  }
  return means;
}

void write_estimates(h5::File& file, const std::string& name, std::span<const Estimate> estimates,
                     const std::string& description, const char* units);
Caveats read_caveats(const h5::File& file, const std::string& group);
/// The column is there only where the means leave some rows out.
const char* trained_cell(const Caveats& caveats, std::size_t row, bool has_column);

/// Built as a list, since inserting by key searches all the keys so far.
using JsonEntries = std::vector<std::pair<std::string, Json>>;
Json object_of(const JsonEntries& entries);
void put_estimate(Json& json, const std::string& key, const Estimate& estimate);

}  // namespace voxtrain
