#pragma once

#include <optional>

#include "voxtrain/graph/device.hpp"
#include "voxtrain/train/run_files.hpp"

namespace voxtrain {

/// What may differ from one invocation of a run to the next.
struct TrainOptions {
  Path store;
  Path run;
  Choices choices;
  bool accept_changes = false;
  DType precision = DType::f32;
  std::optional<int> micro_batch;
  int loader_threads = 1;
  Length checkpoint_every{.seconds = 600};
  std::optional<std::int64_t> stop_after_steps;
  std::optional<double> stop_after_seconds;
  Provenance provenance;
};

struct TrainOutcome {
  ExitStatus status = ExitStatus::done;
  std::string report;  ///< for standard output
};

/// Collective. Starts or resumes a run, and takes it to its end or to a pause.
TrainOutcome train(Cluster& cluster, Device& device, const TrainOptions& options);

}  // namespace voxtrain
