#pragma once

#include "timing.hpp"
#include "voxtrain/feed/sampler.hpp"
#include "voxtrain/run/run_files.hpp"

namespace voxtrain {

/// Adds one invocation's steps to a run's history. A step's loss comes later than its times.
class StepLog {
 public:
  StepLog(Checkpoint& state, const Sampler& sampler);

  [[nodiscard]] double fraction_done() const;
  [[nodiscard]] double next_learning_rate() const;
  /// Those of this invocation.
  [[nodiscard]] std::int64_t steps() const { return std::ssize(history_) - first_step_; }
  [[nodiscard]] std::int64_t samples() const { return steps() * settings_.batch_size; }
  /// The steps of the whole run that have their losses.
  [[nodiscard]] std::int64_t complete_steps() const { return reported_; }

  /// `seconds` is this invocation's training time so far.
  void add_step(double learning_rate, double seconds, std::span<const PhaseSeconds> ranks);
  /// Returns why the run cannot go on, if it cannot.
  std::optional<std::string> add_reports(const std::vector<StepReport>& reports);

  /// For the line of progress.
  [[nodiscard]] std::string status(int ranks) const;
  /// Prints the speed, and what limited it.
  void sum_up(Cluster& cluster) const;

 private:
  [[nodiscard]] std::string cases_of(std::int64_t first_step, std::int64_t end_step) const;

  const Sampler& sampler_;
  const Settings& settings_;
  History& history_;
  std::int64_t first_step_;
  std::int64_t reported_;
  StepRecord start_;
  Timing timing_;
  std::optional<double> mean_loss_;
};

}  // namespace voxtrain
