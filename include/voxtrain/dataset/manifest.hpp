// Cases as the rows of a table.
#pragma once

#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

/// Whether it is named as a table is: .csv, .tsv, .txt or a workbook.
bool is_manifest(const Path& path);
/// As UTF-8; a workbook's first sheet as CSV, and then `sheets` gets the names of all.
std::string read_table_text(const Path& file, std::vector<std::string>* sheets = nullptr);

/// Packing needs images, and what is to be learnt of them. Predicting needs only the first, and
/// scoring the second. Pre-training needs no labels, but heeds folds. Describing needs only the
/// cases' names.
enum class ManifestUse : std::uint8_t { packing, predicting, scoring, pretraining, describing };

/// Adds a manifest's cases to `dataset`, and its bad rows to the problems. `text` is UTF-8.
void parse_manifest(
    const std::string& text, const Path& file, ManifestUse use, Dataset& dataset,
    const Reading& reading = {}, const KeepAlive& keep_alive = [] {});
/// Refuses one with a bad row.
Dataset read_manifest(const Path& file, ManifestUse use, const Reading& reading);

/// Each case's cell in a column, by its name in UTF-8.
std::map<std::string, std::string> read_column(const Path& file, const std::string& column,
                                               Reading reading = {});

}  // namespace voxtrain
