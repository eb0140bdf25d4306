#pragma once
// What the commands do with a folder that has a run for each fold.

#include "descriptions.hpp"
#include "voxtrain/run/pooling.hpp"
#include "voxtrain/train/train.hpp"

namespace voxtrain {

/// A line, and an entry of a list, for each.
Description describe_folds(std::span<const FinishedRun> runs);

/// What the JSON of their pooled scores has besides.
Json pooled_entries(std::span<const FinishedRun> runs);

/// Writes one report of them all into `folder`.
Path write_pooled_report(const Path& folder, std::span<const FinishedRun> runs);

/// Trains one run on `crew`, which is always the same.
using TrainFold = std::function<TrainOutcome(const TrainOptions&)>;

/// Collective. Each of `crews` clusters takes its turn of the folds, and then their scores are
/// pooled.
TrainOutcome train_each_fold(Cluster& cluster, Cluster& crew, int crews,
                             const std::vector<int>& folds, const TrainOptions& options,
                             const TrainFold& train_fold);

}  // namespace voxtrain
