#pragma once

#include "voxtrain/cluster/cluster.hpp"
#include "voxtrain/dataset/dataset.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// Collective. Rank 0 lists it, and all ranks then complete its cases and its labels.
Dataset read_dataset(Cluster& cluster, const DatasetOptions& options, const Reading& reading = {},
                     const StoreIndex& added_to = {});

/// Collective. Prints the names in the dataset's contours and what becomes of each. If it has no
/// labels so far, each name becomes one.
void settle_structures(Cluster& cluster, const Path& source, Dataset& dataset);

}  // namespace voxtrain
