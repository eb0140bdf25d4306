// The phases of a run. All are collective, and those that can pause return why they did.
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
  int loader_threads;
  Run& run;
};

/// Ends with a checkpoint on its way to disk.
Run::Vote::Stop run_steps(const Job& job, const Sampler& sampler, const StepSpec& spec);

/// After the step that has just been taken.
bool is_validation_due(const Job& job);
/// Adds a point to the curve, unless the job must stop first.
void validate_sample(const Job& job);
/// Scores the validation cases that `job.run.state.validation` does not have yet.
Run::Vote::Stop validate_all(const Job& job);

}  // namespace voxtrain
