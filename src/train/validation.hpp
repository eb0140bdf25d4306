// Scoring a model on held-out cases, whole and on their original grids.
#pragma once

#include <set>
#include "voxtrain/infer/predictor.hpp"
#include "voxtrain/run/run_files.hpp"
#include "voxtrain/store/case_source.hpp"

namespace voxtrain {

/// What all of a run's validations share.
struct Scoring {
  Cluster& cluster;
  Device& device;
  const StoreIndex& store;
  const CaseSource& source;
  DType precision;
  double surface_tolerance;
  bool draws_snapshots;
  std::optional<int> split;
  int threads = 1;
};

/// One validation.
struct ValidationSpec {
  Model model;
  std::vector<std::size_t> cases;       ///< of the store
  ValidationState& state;               ///< which of them are scored already
  bool is_final;                        ///< only then are the scores that take long worked out
  std::set<std::size_t> lesion_labels;  ///< see `Scores`
};

/// Deals the cases to the replicas, and the windows of those that do not go round; each task says
/// how one is scored. Every public call is collective, and the first divides the ranks anew.
class Validation {
 public:
  Validation(const Scoring& with, ValidationSpec what);
  virtual ~Validation() = default;

  /// Predicts a case in each team. False if none was left. Their scores may be worked out while
  /// the next are predicted, and reach the state only then.
  bool score_some();
  /// Waits for those.
  void settle();
  [[nodiscard]] bool is_complete() const { return spec.state.done.size() == spec.cases.size(); }

  /// The ranking of `raw_scores`, over the cases at `positions`.
  [[nodiscard]] double raw_score(const std::vector<std::size_t>& positions) const;
  /// Unless a task refines its predictions, this is `raw_scores`.
  virtual Evaluation conclude();

 protected:
  /// Empty but on the team's leader, or if a signal came. A time limit waits for the case, so that
  /// every invocation gets somewhere.
  virtual std::future<ValidationState> score(std::int64_t position, Team& team) = 0;
  /// Of the predictions as the network made them.
  [[nodiscard]] virtual Scores raw_scores() const = 0;

  static std::future<ValidationState> at_once(ValidationState scored);
  [[nodiscard]] PreparedCase view_of(std::size_t index, Team& team, bool heeds_signals) const;
  /// Collective. A team does `work(position, team)` for each of at most as many `positions` as
  /// there are replicas.
  void in_teams(std::span<const std::int64_t> positions,
                const std::function<void(std::int64_t, Team&)>& work) const;
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] Caveats caveats() const;
  /// The state's outputs, in the order of the cases.
  [[nodiscard]] std::vector<float> outputs() const;

  const Scoring& scoring;
  ValidationSpec spec;
  Predictor predictor;

 private:
  std::vector<std::int64_t> left_;  ///< positions, the next last
  std::future<ValidationState> pending_;
  std::int64_t pending_position_ = 0;
};

}  // namespace voxtrain
