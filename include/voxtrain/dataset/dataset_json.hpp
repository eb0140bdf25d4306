// dataset.json and splits_final.json. Each function takes a file's text, as UTF-8.
#pragma once

#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

/// Sets the channels, the labels, the layout of records, and the cases if it lists them.
void parse_description(const std::string& text, const Path& file, Dataset& dataset);

std::vector<FoldSplit> parse_splits(const std::string& text, const Path& file);

/// The spacing that nnU-Net keeps beside a TIFF file, which has none of its own.
Spacing parse_spacing(const std::string& text, const Path& file);

/// Reads one of these files.
std::string read_description(const Path& file);

}  // namespace voxtrain
