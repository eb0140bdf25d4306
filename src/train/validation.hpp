// Scoring a model on held-out cases, whole and on their original grids.
#pragma once

#include <map>

#include "phases.hpp"
#include "voxtrain/infer/predictor.hpp"

namespace voxtrain {

/// Every call is collective.
class Validation {
 public:
  /// `cases` are of the store, and `state` says which of them are scored already. Surfaces and
  /// components take time, so only the final validation looks at them.
  Validation(const Job& job, Model model, std::vector<std::size_t> cases, ValidationState& state,
             bool is_final);

  /// Scores a case on each rank. False if none was left.
  bool score_some();
  [[nodiscard]] bool is_complete() const { return state_.done.size() == cases_.size(); }

  /// With all components, over the cases at `positions`.
  [[nodiscard]] double raw_score(const std::vector<std::size_t>& positions) const;
  [[nodiscard]] Findings findings();

 private:
  [[nodiscard]] PreparedCase view_of(std::size_t index, bool heeds_signals) const;
  [[nodiscard]] ValueMask reference_of(std::size_t index) const;
  ValidationState score(std::int64_t position);
  [[nodiscard]] Scores scores_of(const std::vector<Overlap>& overlaps) const;
  [[nodiscard]] std::vector<Overlap> overlaps_keeping_largest(const std::vector<int>& values) const;
  [[nodiscard]] std::vector<int> labels_that_gain() const;
  std::vector<Picture> pictures_of(const MaskScores& scores, const std::vector<int>& keep_largest);

  const Job& job_;
  Model model_;
  std::vector<std::size_t> cases_;
  ValidationState& state_;
  bool is_final_;
  Predictor predictor_;
  std::vector<std::int64_t> left_;  ///< positions, the next last
  /// Pictures of the first cases that this rank scored, which need no second prediction.
  std::map<std::int64_t, Picture> drawn_;
};

/// Positions among the fold's cases: those that are scored at intervals.
std::vector<std::size_t> curve_sample(const Job& job);

}  // namespace voxtrain
