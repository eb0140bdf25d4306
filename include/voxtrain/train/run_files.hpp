// The files of a run folder. Each is built in memory, and replaces its predecessor whole.
#pragma once

#include <optional>

#include "voxtrain/infer/scores.hpp"
#include "voxtrain/model/weights.hpp"
#include "voxtrain/train/history.hpp"
#include "voxtrain/train/settings.hpp"

namespace voxtrain {

struct RunFolder {
  Path path;

  [[nodiscard]] Path checkpoint() const { return path / "checkpoint.h5"; }
  [[nodiscard]] Path previous_checkpoint() const { return path / "checkpoint.previous.h5"; }
  [[nodiscard]] Path results() const { return path / "results.h5"; }
  [[nodiscard]] Path model() const { return path / "model.h5"; }
  /// Written last, so it marks a finished run.
  [[nodiscard]] Path summary() const { return path / "summary.json"; }
};

/// What the optimiser has learnt. Empty at the start of a run.
struct LearntState {
  Weights parameters;
  Weights velocity;
  Weights squares;
  std::int64_t updates = 0;
};

/// The validation cases that have been scored so far.
struct ValidationState {
  std::vector<std::int64_t> done;  ///< positions among the fold's cases
  std::vector<Overlap> overlaps;
};

/// Everything needed to resume but the data. A sample is a function of its step, so there is no
/// sampler state.
struct Checkpoint {
  Settings settings;
  History history;
  LearntState learnt;
  ValidationState validation;
};

Bytes checkpoint_image(const Checkpoint& checkpoint);
Checkpoint read_checkpoint(const Path& path);

/// How a run was started and on what, as text by name.
using Provenance = std::map<std::string, std::string>;

Bytes results_image(const Settings& settings, const Provenance& provenance, const History& history,
                    const std::vector<std::string>& validation_cases, const Scores* scores);

struct Results {
  Settings settings;
  History history;
  std::vector<std::string> validation_cases;
  std::optional<double> mean_dice;
};

Results read_results(const Path& path);

std::string summary_text(const History& history, const Scores* scores);

}  // namespace voxtrain
