// The recipes that a new run may have, and how long each goes on.
#pragma once

#include "voxtrain/run/recipe.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// Beyond this, a larger batch hardly saves a step.
constexpr int most_useful_batch = 64;

/// For a default schedule of masks: in hundreds, from a thousand to nnU-Net's number.
std::int64_t round_steps(double steps);

/// A recipe's own batch, and the rate and length that go with it.
struct Schedule {
  int batch = 1;
  double learning_rate = 0;
  std::int64_t steps = 0;
  /// Or else the ranks share its batch, and another batch changes neither the rate nor the steps.
  bool follows_batch = true;

  /// How many of its own steps one with another batch stands for.
  [[nodiscard]] double worth_of(int other) const;
  /// With k times the batch, the rate grows by √k, to at most fourfold. The steps fall by k up to
  /// k = 8, and beyond that by √(8k), since very large batches learn less from each sample.
  [[nodiscard]] Schedule at_batch(int other) const;
};

/// `name` is "fast" or "nnunet".
/// `visits` is how often the run will draw each case.
Recipe make_recipe(const std::string& name, const DataPlan& plan, double visits = 0);
/// Which axes it turns about and mirrors.
void fit_to_patch(Recipe& recipe, const Extent& patch, const Spacing& spacing);
Schedule schedule_of(const std::string& name, const StoreIndex& store, const Extent& patch);

}  // namespace voxtrain
