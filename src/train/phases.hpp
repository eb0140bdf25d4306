// The two phases of a run. Both are collective, and return why they paused, if they did.
#pragma once

#include "run.hpp"
#include "voxtrain/feed/sampler.hpp"
#include "voxtrain/net/training_graph.hpp"

namespace voxtrain {

struct Job {
  Cluster& cluster;
  Device& device;
  const TrainOptions& options;
  const StoreIndex& store;
  const CaseSource& source;
  Run& run;
};

/// Ends with a checkpoint on its way to disk.
Run::Vote::Stop run_steps(const Job& job, const Sampler& sampler, const StepSpec& spec);

/// Scores the validation cases that `job.run.state.validation` does not have yet.
Run::Vote::Stop validate(const Job& job);

}  // namespace voxtrain
