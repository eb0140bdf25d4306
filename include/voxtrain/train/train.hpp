#pragma once

#include <optional>

#include "voxtrain/graph/device.hpp"
#include "voxtrain/model/network_file.hpp"
#include "voxtrain/run/pooling.hpp"
#include "voxtrain/store/case_source.hpp"
#include "voxtrain/train/resolve_settings.hpp"

namespace voxtrain {

/// What the user asks for. All but the choices may differ from one invocation of a run to the next.
struct TrainOptions {
  Path store;
  Path run;
  Path backup;
  Path init_from;     ///< a run or a model; it matters only until the first checkpoint
  Path network_file;  ///< NET.json, in the place of a preset
  Choices choices;
  bool pretrains = false;
  bool accept_changes = false;
  std::optional<int> micro_batch;
  std::optional<int> split;
  LoadOptions loading;
  std::optional<int> loader_threads;
  Length checkpoint_every{.seconds = 600};
  /// Without it, after each fifth of the schedule where that costs little. Zero is never.
  std::optional<Length> validate_every;
  double surface_tolerance = 1;
  bool keeps_all_components = false;
  std::optional<std::int64_t> stop_after_steps;
  std::optional<double> stop_after_seconds;
  /// Whether to time each operation of one more step, whose result is thrown away.
  bool profiles = false;
  bool draws_snapshots = true;  ///< of patients' slices, in results.h5 and the report
  Scrutiny scrutiny;
};

/// The options, with what has been decided for them.
struct Invocation : TrainOptions {
  DType precision = DType::f32;
  int cores = 1;
  Provenance provenance;
  /// Of another fold of the same experiment, which a new run follows as if it had begun with them.
  std::optional<Settings> sibling;
  std::shared_ptr<const NetworkFile> given;  ///< what the `network_file` holds
};

/// Why a run pauses. The later outweighs the earlier.
enum class Stop : std::uint8_t { no, signal, stop_after, allocation };

struct RunOutcome {
  RunFolder folder;
  Stop stop = Stop::no;
  bool was_finished = false;  ///< before this invocation, which so has nothing more to tell
  std::size_t steps = 0;      ///< over all invocations
  bool is_trained = false;
  std::size_t validated = 0;
  std::size_t validation_cases = 0;
  std::optional<Evaluation> evaluation;  ///< the final one, if it has ended and held cases out
};

/// Collective. Starts or resumes a run, and takes it to its end or to a pause.
RunOutcome train_run(Cluster& cluster, Device& device, const Invocation& options, StoreIndex store);

/// Its scores and files, or where it has paused.
std::string describe(const RunOutcome& run);

struct FoldsOutcome {
  bool is_paused = false;
  std::vector<FinishedRun> runs;  ///< on rank 0, unless it is paused
};

/// Collective. `cluster` is divided into crews, and `device` works with this rank's. Each crew
/// takes its turn of the store's folds, and then their scores are pooled.
FoldsOutcome train_folds(Cluster& cluster, Cluster& crew, Device& device, const Invocation& options,
                         const StoreIndex& store);

}  // namespace voxtrain
