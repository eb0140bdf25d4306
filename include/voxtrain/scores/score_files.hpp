// Scores in HDF5, and a folder of all their forms. docs/formats.md describes them.
#pragma once

#include "voxtrain/h5/file.hpp"
#include "voxtrain/scores/scores_csv.hpp"

namespace voxtrain {

/// All but the cases' names, which go in `group`/case.
void write_scores(h5::File& file, const std::string& group, const Scores& scores);
void write_cases(h5::File& file, const std::string& group, const std::vector<std::string>& cases);
/// Nothing if the group has none.
std::optional<Scores> read_scores(const h5::File& file, const std::string& group);

/// scores.h5, scores.json, scores.csv and summary.csv.
void write_score_files(const Path& folder, const Scores& scores, bool overwrite);

}  // namespace voxtrain
