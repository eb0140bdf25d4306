#pragma once

#include "voxtrain/run/pooling.hpp"
#include "voxtrain/train/train.hpp"

namespace voxtrain {

struct FoldsOutcome {
  bool is_paused = false;
  std::vector<FinishedRun> runs;  ///< on rank 0, unless it is paused
};

/// Collective. `cluster` is divided into crews, and `device` works with this rank's. Each crew
/// takes its turn of the store's folds, and then their scores are pooled.
FoldsOutcome train_folds(Cluster& cluster, Cluster& crew, Device& device, const Invocation& options,
                         const StoreIndex& store);

}  // namespace voxtrain
