#pragma once

#include "validation.hpp"
#include "voxtrain/train/default_recipes.hpp"

namespace voxtrain {

/// A task's defaults for training, and its validation.
class TrainTask {
 public:
  static const TrainTask& of(tasks::Segmentation task);
  static const TrainTask& of(tasks::Classification task);
  static const TrainTask& of(tasks::Findings task);
  static const TrainTask& of(tasks::Regression task);
  static const TrainTask& of(tasks::Restoration task);
  virtual ~TrainTask() = default;

  /// Of the `fast` recipe.
  virtual void complete_fast_recipe(Recipe& recipe, const DataPlan& plan, double visits) const = 0;
  [[nodiscard]] virtual Schedule fast_schedule(const StoreIndex& store,
                                               const Extent& patch) const = 0;

  /// The kind of a case that has nothing to get right.
  static constexpr int blank = -1;
  /// By row. Most cases of each kind must stay in training when some are set aside.
  [[nodiscard]] virtual std::vector<int> kinds_of_cases(const StoreIndex& store) const {
    const std::vector<std::uint8_t> strata = part_of<StoreTask>(store.task()).strata(store);
    return {strata.begin(), strata.end()};
  }

  /// Adds what follows from the training cases' targets. Nothing is fitted on held-out ones.
  virtual void complete_model(Model& /*model*/, const StoreIndex& /*store*/,
                              const std::vector<std::size_t>& /*rows*/,
                              const Recipe& /*recipe*/) const {}
  /// The most cases that are scored at intervals.
  [[nodiscard]] virtual std::size_t curve_cases() const = 0;
  /// Of the network, to predict a scan.
  [[nodiscard]] virtual std::int64_t passes_over(const Extent& /*scan*/,
                                                 const Extent& /*patch*/) const {
    return 1;
  }
  [[nodiscard]] virtual std::unique_ptr<Validation> validation(const Scoring& scoring,
                                                               ValidationSpec spec) const = 0;
};

}  // namespace voxtrain
