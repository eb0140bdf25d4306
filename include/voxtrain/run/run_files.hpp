// The files of a run folder. Each is built in memory, and replaces its predecessor whole.
#pragma once

#include <map>
#include <optional>

#include "voxtrain/base/doubts.hpp"
#include "voxtrain/model/weights.hpp"
#include "voxtrain/plan/fingerprints.hpp"
#include "voxtrain/run/course.hpp"
#include "voxtrain/run/history.hpp"
#include "voxtrain/run/settings.hpp"
#include "voxtrain/scores/measure.hpp"
#include "voxtrain/scores/scores.hpp"
#include "voxtrain/scores/snapshot.hpp"

namespace voxtrain {

struct RunFolder {
  Path path;

  [[nodiscard]] std::string name() const {
    return std::filesystem::absolute(results()).lexically_normal().parent_path().filename();
  }
  [[nodiscard]] Path checkpoint() const { return path / "checkpoint.h5"; }
  [[nodiscard]] Path previous_checkpoint() const { return path / "checkpoint.previous.h5"; }
  [[nodiscard]] Path results() const { return path / "results.h5"; }
  [[nodiscard]] Path model() const { return path / "model.h5"; }
  [[nodiscard]] Path best() const { return path / "best.h5"; }
  [[nodiscard]] Path scores() const { return path / "scores.csv"; }
  [[nodiscard]] Path lesions() const { return path / "lesions.csv"; }
  [[nodiscard]] Path report() const { return path / "report.html"; }
  [[nodiscard]] Path events() const { return path / "tensorboard"; }
  /// Written last, so it marks a finished run.
  [[nodiscard]] Path summary() const { return path / "summary.json"; }
};

/// Renames NAME.h5, if it is there, to NAME.previous.h5, or NAME.previous-2.h5 and so on.
void set_aside(const Path& file);

/// A file on its way to a run folder.
struct RunFile {
  Path file;
  Bytes content;
  Path previous;  ///< where to keep what the file held, if anywhere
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
  std::vector<std::int64_t> done;  ///< positions among the cases
  std::vector<Overlap> overlaps;   ///< of masks
  /// The same without the specks, for the cases where that is different.
  std::vector<Overlap> despeckled_overlaps;
  /// As many for each of those that are done: its answers, its errors, or its mask's confidence.
  std::vector<float> outputs;
  std::vector<Lesion> lesions;  ///< without the specks; only in a final validation
};

/// The score of one fixed sample of the validation cases, as training goes on.
struct Curve {
  std::vector<std::int64_t> steps;
  std::vector<double> scores;

  /// Of the best score, or the later of two that tie. It must not be empty.
  [[nodiscard]] std::size_t best(const Task& task) const;
};

/// Everything needed to resume but the data. A sample is a function of its step and the course, so
/// there is no state of the feed.
struct Checkpoint {
  Settings settings;
  History history;
  LearntState learnt;
  ValidationState validation;
  Curve curve;
  std::optional<Lineage> lineage;  ///< which older checkpoints lack
  Course course;
};

Bytes checkpoint_bytes(const Checkpoint& checkpoint);
Checkpoint read_checkpoint(const Path& path);
Checkpoint checkpoint_from(std::span<const std::byte> image, const Path& path);

/// How a run was started and on what, as text by name.
using Provenance = std::map<std::string, std::string>;

/// What one validation found.
struct Evaluation {
  Scores scores;
  double raw_score = no_score;  ///< the ranking of the predictions as the network made them

  // Only of masks.
  std::vector<double> raw_dice;        ///< [case][label], with the specks
  std::vector<int> despeckled_labels;  ///< those whose specks `scores` are without
  std::vector<Snapshot> snapshots;     ///< of `rows_to_draw`, by channel
  std::vector<std::string> channel_names;
};

struct Results {
  Settings settings;
  Provenance provenance;
  History history;
  std::vector<std::string> validation_cases;
  Curve curve;
  /// Of the final validation if `is_final`, and otherwise of the latest point of the curve.
  std::optional<Evaluation> evaluation;
  bool is_final = false;
  Doubts store_doubts;
  std::vector<int> store_folds;       ///< that hold out any case
  std::vector<std::string> findings;  ///< of its checkups

  [[nodiscard]] std::optional<double> final_score() const {
    return is_final && evaluation ? std::optional(headline(evaluation->scores)) : std::nullopt;
  }
};

Bytes results_bytes(const Results& results);
Results read_results(const Path& path);
Results results_from(std::span<const std::byte> image, const Path& path);

std::string summary_text(const Results& results);

/// Whether the folder has all that a finished run leaves.
bool has_sound_end(const RunFolder& folder);

/// The newest sound checkpoint; or of a finished run that has none, its history without weights; or
/// nothing, for a new run. Refuses a folder that holds something else.
std::optional<Checkpoint> find_checkpoint(const RunFolder& folder);

}  // namespace voxtrain
