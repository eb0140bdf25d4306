// Scores in HDF5 and CSV; scores_json.hpp has JSON. docs/formats.md describes them.
#pragma once

#include "voxtrain/h5/file.hpp"
#include "voxtrain/scores/scores.hpp"

namespace voxtrain {

/// All but the cases' names, which go in `group`/case.
void write_scores(h5::File& file, const std::string& group, const Scores& scores);
void write_cases(h5::File& file, const std::string& group, const std::vector<std::string>& cases);
/// Nothing if the group has none.
std::optional<Scores> read_scores(const h5::File& file, const std::string& group);

/// A row for each case, or each case and label. Without any truth, a classifier's has no such
/// column.
std::string csv_of(const Scores& scores);
/// A row for each mean and its interval.
std::string summary_csv_of(const Scores& scores);

/// scores.h5, scores.json, scores.csv and summary.csv.
void write_score_files(const Path& folder, const Scores& scores, bool overwrite);

}  // namespace voxtrain
