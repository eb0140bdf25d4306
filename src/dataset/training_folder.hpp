// The layout of the Decathlon and of nnU-Net.
#pragma once

#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

/// Keeps the cases that dataset.json lists, if their files are there. Otherwise they are those of
/// `imagesTr` and `labelsTr`, and what does not pair up goes to `dataset.problems`.
void find_training_cases(const Path& folder, Dataset& dataset);

}  // namespace voxtrain
