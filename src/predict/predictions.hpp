#pragma once

#include "case_table.hpp"
#include "intake.hpp"
#include "voxtrain/predict/folders.hpp"

namespace voxtrain {

/// Where a case's mask goes.
Path output_of(const PredictOptions& options, const CaseFiles& files, const MaskFormat& format);

/// What one rank predicts a folder with, and what has come of that so far.
struct FolderWork {
  /// False once any rank has had a signal.
  [[nodiscard]] bool keep_going() const;
  [[nodiscard]] PreparedCase view_of(const PackedCase& prepared) const;

  Cluster& cluster;
  const DataPlan& plan;
  const PredictOptions& options;
  const Ensemble& ensemble;
  Predictor& predictor;
  Team* team = nullptr;  ///< of the case at hand
  PredictCounts counts;
  Doubts doubts;
  std::vector<std::string> problems;   ///< that came to light only after their case's turn
  std::vector<std::string> dropped;    ///< a line for each case that lost specks
  std::vector<std::string> rewritten;  ///< the cases whose masks it has written
  CaseTable confidences;               ///< if they were asked for
};

/// Predicts cases into the output folder, but for those that are there with the same stamp.
class Predictions {
 public:
  virtual ~Predictions() = default;

  /// Its files may still be on their way when this returns.
  virtual void add(const CaseFiles& files, Incoming scan) = 0;
  /// Waits for those.
  virtual void settle() {}
  /// On the other ranks of the case's team.
  virtual void assist(const PackedCase& prepared) = 0;
  virtual void note_failure(const CaseFiles& /*files*/) {}
  /// Collective. Returns the rows of predictions.csv, if the task has that.
  virtual std::optional<Scores> finish() = 0;
};

// These are collective. The first is for masks, and the second for a table of answers.
std::unique_ptr<Predictions> open_masks(FolderWork& work);
std::unique_ptr<Predictions> open_rows(FolderWork& work);

}  // namespace voxtrain
