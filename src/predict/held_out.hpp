#pragma once

#include "voxtrain/cases/case_files.hpp"
#include "voxtrain/predict/folders.hpp"

namespace voxtrain {

/// Collective. The cases for each ensemble: all of them, or those that it held out. These are known
/// by their names, or else by their voxels.
std::vector<std::vector<CaseFiles>> deal_cases(Cluster& cluster,
                                               const std::vector<CaseFiles>& cases,
                                               std::span<const Ensemble> ensembles,
                                               const PredictOptions& options);

}  // namespace voxtrain
