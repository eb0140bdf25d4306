#pragma once

#include "validation.hpp"
#include "votes.hpp"

namespace voxtrain {

/// When a run is validated, and what it keeps of that.
class ValidationSchedule {
 public:
  /// See `Invocation::validate_every` for `every`.
  ValidationSchedule(const Scoring& scoring, const std::optional<Length>& every, Run& run,
                     RunWriter& writer, Votes& votes);

  /// After the step that has just been taken.
  [[nodiscard]] bool is_due() const;
  /// Collective. Adds a point to the curve, unless the job must stop first.
  void validate_sample();
  /// Collective. Scores the validation cases that the run's state does not have yet.
  Stop validate_all();

 private:
  [[nodiscard]] std::vector<std::size_t> sampled_cases() const;

  Scoring scoring_;
  std::optional<Length> every_;
  Run& run_;
  RunWriter& writer_;
  Votes& votes_;
  std::vector<std::size_t> sample_;  ///< positions among the fold's cases
};

}  // namespace voxtrain
