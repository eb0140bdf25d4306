// dataset.json
#pragma once

#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

/// Sets the channels, the labels, the layout of records, and the cases if it lists them.
void read_description(const Path& file, Dataset& dataset, bool needs_channels);

/// What a dataset.json says of labels.
Labelling read_labelling(const Path& description);

/// The Decathlon lists its cases in dataset.json, and so may nnU-Net, under another key.
std::vector<CaseFiles> listed_cases(const std::string& text, const Path& file, Doubts& doubts);

}  // namespace voxtrain
