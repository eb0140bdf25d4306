// dataset.json
#pragma once

#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

/// Sets the channels, the labels, the layout of records, and the cases if it lists them.
void read_description(const Path& file, Dataset& dataset);

/// What a dataset.json says of labels.
Labelling read_labelling(const Path& description);

}  // namespace voxtrain
