// Which labels DICOM's structures stand for.
#pragma once

#include <span>

#include "voxtrain/plan/labelling.hpp"

namespace voxtrain {

/// What structures can be painted as: the labels or regions, and last the ignore label.
std::vector<RegionPlan> paintable(const Labelling& labelling);

/// The indices of the `targets` that a structure belongs to, by their names or their patterns.
std::vector<std::size_t> targets_of(const std::string& structure,
                                    std::span<const RegionPlan> targets,
                                    const Labelling& labelling);

}  // namespace voxtrain
