// Each task's part of writing and pooling scores, and what those parts share.
#pragma once

#include "voxtrain/h5/file.hpp"
#include "voxtrain/infer/scores.hpp"
#include "voxtrain/store/json.hpp"

namespace voxtrain {

/// Takes a row of summary.csv.
using AddMean = std::function<void(const std::string& label, const std::string& name,
                                   const char* metric, const Estimate& estimate)>;

std::string table_of(const MaskScores& scores);
std::string rows_of(const MaskScores& scores);
void list_means(const MaskScores& scores, const AddMean& add);
Json json_from(const MaskScores& scores);
void write_to(h5::File& file, const std::string& group, const MaskScores& scores);
/// All but the cases and the caveats. False if the two cannot be pooled.
bool append_values(MaskScores& all, const MaskScores& more);
std::optional<MaskScores> read_mask_scores(const h5::File& file, const std::string& group);

std::string table_of(const ClassScores& scores);
std::string rows_of(const ClassScores& scores);
void list_means(const ClassScores& scores, const AddMean& add);
Json json_from(const ClassScores& scores);
void write_to(h5::File& file, const std::string& group, const ClassScores& scores);
bool append_values(ClassScores& all, const ClassScores& more);
std::optional<ClassScores> read_class_scores(const h5::File& file, const std::string& group);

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
