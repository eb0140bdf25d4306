#pragma once

#include <optional>

#include "voxtrain/model/model.hpp"
#include "voxtrain/run/run_files.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// What every rank knows of a run. It touches neither the disk nor the other ranks.
struct Run {
  Run(const StoreIndex& its_store, Checkpoint start, bool was_changed);

  /// The store at the run's spacing.
  [[nodiscard]] const StoreIndex& view() const { return coarse_view ? *coarse_view : store; }
  [[nodiscard]] double fraction_done() const;
  [[nodiscard]] bool is_trained() const { return fraction_done() >= 1; }
  /// With what its checkups have decided.
  [[nodiscard]] Recipe recipe() const { return state.course.applied_to(state.settings.recipe); }
  /// The training cases that are not set aside.
  [[nodiscard]] std::vector<std::size_t> drawn_cases() const;
  /// It needs `state.learnt`, which is on the device between checkpoints.
  [[nodiscard]] Model model() const;
  /// The first `steps` of the history have their losses.
  [[nodiscard]] Results results(std::size_t steps, bool is_final) const;
  /// Adds a point to the curve. Returns whether it is the best so far.
  bool record(double curve_score, Evaluation latest);

  const StoreIndex& store;
  Checkpoint state;
  std::optional<StoreIndex> coarse_view;
  bool drops_specks = true;
  bool is_changed;  ///< its settings are not those of the checkpoint on disk
  std::vector<std::size_t> training_cases;
  std::vector<std::size_t> new_cases;  ///< those of them that its weights did not know at the start
  std::vector<std::size_t> validation_cases;
  std::optional<Evaluation> evaluation;  ///< the latest
};

}  // namespace voxtrain
