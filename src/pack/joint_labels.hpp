// The labels of several datasets' masks, matched by name.
#pragma once

#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

/// A label keeps its value unless an earlier dataset has taken that. If any dataset has regions,
/// the others' labels become regions too.
Labelling joint_labelling(std::span<const Dataset> parts);

/// How a dataset's `own` labels become the `joint` ones. Refuses one that is not among them.
Source source_within(const Labelling& joint, const Labelling& own, const Path& dataset);

/// Whether its masks' values were found and numbered, since nobody named them.
bool is_unnamed(const LabelPlan& label);

}  // namespace voxtrain
