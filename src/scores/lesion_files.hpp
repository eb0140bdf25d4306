#pragma once

#include <string>
#include "voxtrain/h5/file.hpp"
#include "voxtrain/scores/table.hpp"

namespace voxtrain {

/// Those of a table that has any, with the scores of the labels that are shown.
void write_lesion_table(h5::File& file, const std::string& group, const Scores& scores);
/// `scores` have their cases and labels.
void read_lesion_table(const h5::File& file, const std::string& group, Scores& scores);

}  // namespace voxtrain
