#pragma once

#include "voxtrain/api/compute.hpp"
#include "voxtrain/api/session.hpp"
#include "voxtrain/train/train.hpp"

namespace voxtrain::api {

/// Starts or resumes a run, and takes it to its end or to a pause.
RunOutcome train(Session& session, const TrainOptions& options, const ComputeOptions& where = {});

/// The same for every fold of the store, side by side or in turn, in folders under `options.run`.
FoldsOutcome train_each_fold(Session& session, const TrainOptions& options,
                             const ComputeOptions& where = {});

}  // namespace voxtrain::api
