#pragma once

#include <map>
#include "voxtrain/base/files.hpp"
#include "voxtrain/plan/labelling.hpp"

namespace voxtrain {

/// A `label_map` from the values that a model predicts to those of `labelling`, by the names of
/// their labels or regions. Those that `labelling` lacks become the background.
std::map<int, int> values_from_model(const Path& model, const Labelling& labelling);

}  // namespace voxtrain
