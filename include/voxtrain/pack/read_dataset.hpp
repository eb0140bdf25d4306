#pragma once

#include "voxtrain/cluster/cluster.hpp"
#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

/// Collective. Rank 0 lists it, and all ranks then complete its cases and its labels.
Dataset read_dataset(Cluster& cluster, const DatasetOptions& options, const Reading& reading = {});

}  // namespace voxtrain
