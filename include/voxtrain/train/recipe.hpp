#pragma once

#include <string>

#include "voxtrain/feed/augmentation.hpp"
#include "voxtrain/graph/ops.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// Optimiser, the rate's course, and augmentation.
struct Recipe {
  std::string name;
  Optimiser optimiser;
  double warm_up = 0;      ///< the part of the schedule over which the rate rises from zero
  double decay_power = 1;  ///< of its polynomial fall to zero
  Augmentation augmentation;

  /// The factor on the learning rate for a step that takes the schedule from `before` to `after`.
  [[nodiscard]] double rate_factor(double before, double after) const;
  /// The factor on the default learning rate for a schedule of so many steps. The rate that suits a
  /// short run would make a long one forget.
  [[nodiscard]] double length_factor(double steps) const;
};

/// A recipe's own batch, and the rate and length that go with it.
struct Schedule {
  int batch = 1;
  double learning_rate = 0;
  std::int64_t steps = 0;

  /// With k times the batch, the rate grows by √k, to at most fourfold. The steps fall by k up to
  /// k = 8, and beyond that by √(8k), since very large batches learn less from each sample.
  [[nodiscard]] Schedule at_batch(int other) const;
};

/// `name` is "fast" or "nnunet".
Recipe make_recipe(const std::string& name, const DataPlan& plan);
Schedule schedule_of(const std::string& name, const StoreIndex& store, const Extent& patch);

}  // namespace voxtrain
