// Which labels DICOM's structures stand for.
#pragma once

#include "voxtrain/cases/reading.hpp"
#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

/// What structures can be painted as: the labels or regions, and last the ignore label.
std::vector<RegionPlan> paintable(const Labelling& labelling);

/// The indices of the `targets` that a structure belongs to, by their names or their patterns.
std::vector<std::size_t> targets_of(const std::string& structure,
                                    std::span<const RegionPlan> targets,
                                    const Labelling& labelling);

/// Collective. Prints the names in the dataset's contours and what becomes of each. If it has no
/// labels so far, each name becomes one.
void settle_structures(Cluster& cluster, const Path& source, Dataset& dataset);

}  // namespace voxtrain
