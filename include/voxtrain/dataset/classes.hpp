#pragma once

#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

/// Makes the labels the cases' classes: in the order that dataset.json gives, or of their numbers,
/// or of their names. But one that sounds negative comes first, since the second of two is the one
/// that sensitivity is of.
void list_classes(const Path& source, Dataset& dataset);

/// The class that a manifest's cell means: its text, or the name that dataset.json gives its
/// number.
std::string class_named_by(const std::string& cell, const Labelling& labelling);

}  // namespace voxtrain
