#pragma once

#include <string>
#include <vector>

#include "voxtrain/feed/augmentation.hpp"
#include "voxtrain/graph/ops.hpp"

namespace voxtrain {

struct NamedLoss {
  const char* name;
  Objective objective;
};

inline constexpr std::array<NamedLoss, 5> losses{{{"dice", {}},
                                                  {"balanced", {.lift = 10, .stray_share = 0.03F}},
                                                  {"focal", {.is_focal = true}},
                                                  {"tversky", {.miss_weight = 0.7F}},
                                                  {"top-k", {.hardest_share = 0.1F}}}};
inline constexpr std::array strengths{"none", "light", "strong"};

/// What a recipe leaves for the run to decide, by measuring how it does.
struct Freedom {
  std::vector<double> checkups;  ///< the parts of the schedule after which it measures
  bool strengthens = false;      ///< its augmentation
  AxisSet may_mirror{};

  [[nodiscard]] bool is_empty() const { return !strengthens && may_mirror == AxisSet(); }
};

/// Optimiser, the rate's course, and augmentation.
struct Recipe {
  std::string name;
  Optimiser optimiser;
  double warm_up = 0;      ///< the part of the schedule over which the rate rises from zero
  double decay_power = 1;  ///< of its polynomial fall to zero
  Augmentation augmentation;
  std::string strength;  ///< of the augmentation: one of `strengths`, or "nnunet"
  std::string loss = "dice";
  Objective objective;
  Freedom freedom;

  void set_loss(const std::string& loss_name);
  /// Leaves where patches lie, and which axes are mirrored.
  void set_strength(const std::string& strength_name);

  /// For a batch that is `times` its own, in a run that will draw each case `visits` times.
  void fit_to_batch(double times, double visits);

  /// The factor on the learning rate for a step that takes the schedule from `before` to `after`.
  [[nodiscard]] double rate_factor(double before, double after) const;
  /// The factor on the default learning rate for a schedule of so many steps. The rate that suits a
  /// short run would make a long one forget.
  [[nodiscard]] double length_factor(double steps) const;
};

}  // namespace voxtrain
