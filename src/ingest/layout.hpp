#pragma once

#include <map>
#include <string>

#include "voxtrain/ingest/dataset.hpp"

namespace voxtrain {

/// The cases of `imagesTr` and `labelsTr`, with channels in files that end in _0000, _0001 and so
/// on, or in one file named like the mask. What does not pair up goes to `dataset.problems`.
void pair_files(const Path& folder, Dataset& dataset);

}  // namespace voxtrain
