#pragma once

#include <functional>
#include <optional>

#include "voxtrain/graph/device.hpp"
#include "voxtrain/run/run_files.hpp"
#include "voxtrain/store/case_source.hpp"

namespace voxtrain {

/// What may differ from one invocation of a run to the next.
struct TrainOptions {
  Path store;
  Path run;
  Path backup;
  Path init_from;  ///< a run or a model; it matters only until the first checkpoint
  Choices choices;
  bool pretrains = false;
  bool accept_changes = false;
  DType precision = DType::f32;
  std::optional<int> micro_batch;
  std::optional<int> split;
  LoadOptions loading;
  std::optional<int> loader_threads;
  int cores = 1;
  Length checkpoint_every{.seconds = 600};
  /// Without it, after each fifth of the schedule where that costs little. Zero is never.
  std::optional<Length> validate_every;
  double surface_tolerance = 1;
  bool keeps_all_components = false;
  std::optional<std::int64_t> stop_after_steps;
  std::optional<double> stop_after_seconds;
  /// Whether to time each operation of one more step, whose result is thrown away.
  bool profiles = false;
  bool draws_pictures = true;  ///< of patients' slices, in results.h5 and the report
  Scrutiny scrutiny;
  /// Of another fold of the same experiment, which a new run follows as if it had begun with them.
  std::optional<Settings> sibling;
  Provenance provenance;
  /// Called on rank 0 whenever results.h5 is written. It may add files to be written after it.
  std::function<std::vector<RunFile>(const Results&)> on_results;
};

struct TrainOutcome {
  ExitStatus status = ExitStatus::done;
  std::string report;  ///< for standard output
};

/// Collective. Starts or resumes a run, and takes it to its end or to a pause.
TrainOutcome train(Cluster& cluster, Device& device, const TrainOptions& options, StoreIndex store);

}  // namespace voxtrain
