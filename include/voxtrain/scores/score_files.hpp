// Scores in HDF5, CSV and JSON. docs/formats.md describes them.
#pragma once

#include "voxtrain/h5/file.hpp"
#include "voxtrain/plan/json.hpp"
#include "voxtrain/scores/scores.hpp"

namespace voxtrain {

template <class Value>
std::vector<Value> read_if_there(const h5::File& file, const std::string& name) {
  return file.has(name) ? file.read<Value>(name) : std::vector<Value>();
}

/// All but the cases' names, which go in `group`/case.
void write_scores(h5::File& file, const std::string& group, const Scores& scores);
void write_cases(h5::File& file, const std::string& group, const std::vector<std::string>& cases);
/// Nothing if the group has none.
std::optional<Scores> read_scores(const h5::File& file, const std::string& group);

/// In `name` and `name`_interval.
void write_estimates(h5::File& file, const std::string& name, std::span<const Estimate> estimates,
                     const std::string& description, const char* units);

void write_lesions(h5::File& file, const std::string& name, const std::vector<Lesion>& lesions);
std::vector<Lesion> read_lesions(const h5::File& file, const std::string& name);

/// A row for each case; of masks, for each case and label. Without any truth, it has no such
/// column.
std::string csv_of(const Scores& scores);
/// A row for each mean and its interval.
std::string summary_csv_of(const Scores& scores);
/// The same for each value of the shown columns.
std::string breakdown_csv_of(const Scores& scores);

/// The overall scores, then those of the labels, and `cases` by name. A missing score is null.
Json json_of(const Scores& scores);
/// The main keys of that, where no case was held out.
Json json_without_scores(const Task& task);

/// scores.h5, scores.json, scores.csv and summary.csv; and by.csv and lesions.csv, if there are
/// such scores.
void write_score_files(const Path& folder, const Scores& scores, bool overwrite);

}  // namespace voxtrain
