#include "voxtrain/run/recipe.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace voxtrain {
namespace {

/// How a patch is changed, at each of the `strengths`.
Augmentation changes_named(const std::string& strength) {
  if (strength == "none") return {};
  if (strength == "light")
    return {.rotation = {0.3F, -0.2F, 0.2F},
            .flat_rotation = 0.3F,
            .scaling = {0.3F, 0.9F, 1.1F},
            .brightness = {1, 0.9F, 1.1F}};
  return {.rotation = {0.5F, -0.35F, 0.35F},
          .flat_rotation = 0.6F,
          .scaling = {0.5F, 0.8F, 1.25F},
          .noise = {0.15F, 0, 0.1F},
          .brightness = {1, 0.8F, 1.2F},
          .contrast = {0.15F, 0.75F, 1.25F},
          .gamma = {0.3F, 0.7F, 1.5F},
          .noise_is_deviation = true};
}

}  // namespace

void Recipe::set_loss(const std::string& loss_name) {
  loss = loss_name;
  objective = std::ranges::find(losses, loss_name, &NamedLoss::name)->objective;
}

void Recipe::set_strength(const std::string& strength_name) {
  strength = strength_name;
  const Augmentation before = std::exchange(augmentation, changes_named(strength_name));
  augmentation.foreground = before.foreground;
  augmentation.jitter = before.jitter;
  augmentation.mirror = before.mirror;
  augmentation.centres_by_slot = before.centres_by_slot;
  augmentation.keeps_zeros = before.keeps_zeros;
  augmentation.off_centre = before.off_centre;
  augmentation.favours_rare_labels = before.favours_rare_labels;
  augmentation.flat = before.flat;
  augmentation.keeps_priors = before.keeps_priors;
  augmentation.tilts_by_spacing = before.tilts_by_spacing;
}

void Recipe::fit_to_batch(double times, double visits) {
  if (optimiser.kind != Optimiser::Kind::muon) return;
  // A large batch has little noise to average out and few steps to lag by, and the parameters that
  // AdamW steps bear a higher rate less well than the filters do.
  const auto largeness = static_cast<float>(std::clamp(std::log2(times) / 4, 0.0, 1.0));
  optimiser.momentum = std::lerp(optimiser.momentum, 0.5F, largeness);
  optimiser.adamw_rate = static_cast<float>(std::clamp(2 / std::sqrt(times), 0.5, 1.0));
  // Without that noise it overfits as the rate falls, which is too late for a checkup to see.
  if (largeness == 1 && visits >= 64 && freedom.strengthens) {
    set_strength("strong");
    freedom.strengthens = false;
  }
}

double Recipe::rate_factor(double before, double after) const {
  const double rising = warm_up > 0 ? after / warm_up : 1;
  const double falling = std::pow(std::max(1 - before, 0.0) / (1 - warm_up), decay_power);
  return std::min({rising, falling, 1.0});
}

double Recipe::length_factor(double steps) const {
  constexpr double tuned_up_to = 3000;
  if (optimiser.kind != Optimiser::Kind::muon || steps <= tuned_up_to) return 1;
  return std::max(std::cbrt(tuned_up_to / steps), 0.2);
}

}  // namespace voxtrain
