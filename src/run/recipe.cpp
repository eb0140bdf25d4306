#include "voxtrain/run/recipe.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "voxtrain/train/train_task.hpp"

namespace voxtrain {
namespace {

constexpr float pi = std::numbers::pi_v<float>;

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

std::string plain_loss(const DataPlan& plan) {
  return split(traits_of(plan.network.task).losses, ',').front();
}

/// Short schedules learn most from small batches and mild augmentation.
Recipe fast_recipe(const DataPlan& plan, double visits) {
  Recipe recipe{.name = "fast",
                .warm_up = 0.05,
                .decay_power = 1,
                .augmentation = {.foreground = 0.5F, .jitter = 2}};
  recipe.set_strength("light");
  recipe.loss = plain_loss(plan);
  part_of<TrainTask>(plan.network.task).complete_fast_recipe(recipe, plan, visits);
  return recipe;
}

/// The settings that Isensee et al. published (Nature Methods, 2021), as their program applies
/// them.
Recipe nnunet_recipe(const DataPlan& plan) {
  return {.name = "nnunet",
          .optimiser = {.kind = Optimiser::Kind::nesterov,
                        .momentum = 0.99F,
                        .weight_decay = 3e-5F,
                        .clip_norm = 12},
          .warm_up = 0,
          .decay_power = 0.9,
          .augmentation = {.foreground = 0.33F,
                           .rotation = {0.2F, -pi / 6, pi / 6},
                           .flat_rotation = pi,
                           .scaling = {0.2F, 0.7F, 1.4F},
                           .noise = {0.1F, 0, 0.1F},
                           .blur = {0.2F, 0.5F, 1},
                           .brightness = {0.15F, 0.75F, 1.25F},
                           .contrast = {0.15F, 0.75F, 1.25F},
                           .low_resolution = {0.25F, 0.5F, 1},
                           .gamma = {0.3F, 0.7F, 1.5F},
                           .inverted_gamma = {0.1F, 0.7F, 1.5F},
                           .mirror = plan.mirror_axes,
                           .noise_is_deviation = true,
                           .centres_by_slot = true,
                           .keeps_zeros = true},
          .strength = "nnunet",
          .loss = plain_loss(plan)};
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
}

void Recipe::fit_to_batch(double times) {
  if (optimiser.kind != Optimiser::Kind::muon) return;
  // A large batch has little noise to average out and few steps to lag by, and the parameters that
  // AdamW steps bear a higher rate less well than the filters do.
  const auto largeness = static_cast<float>(std::clamp(std::log2(times) / 4, 0.0, 1.0));
  optimiser.momentum = std::lerp(optimiser.momentum, 0.5F, largeness);
  optimiser.adamw_rate = static_cast<float>(std::clamp(2 / std::sqrt(times), 0.5, 1.0));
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

std::int64_t round_steps(double steps) {
  return std::clamp<std::int64_t>(std::llround(steps / 100) * 100, 1000, 250'000);
}

double Schedule::worth_of(int other) const {
  const double k = std::max(1.0, static_cast<double>(other) / batch);
  return std::min(k, std::sqrt(8 * k));
}

Schedule Schedule::at_batch(int other) const {
  const double k = std::max(1.0, static_cast<double>(other) / batch);
  return {other, learning_rate * std::min(std::sqrt(k), 4.0),
          std::max<std::int64_t>(1, std::llround(static_cast<double>(steps) / worth_of(other)))};
}

Recipe make_recipe(const std::string& name, const DataPlan& plan, double visits) {
  Recipe recipe = name == "nnunet" ? nnunet_recipe(plan) : fast_recipe(plan, visits);
  recipe.augmentation.keeps_priors = true;
  return recipe;
}

Schedule schedule_of(const std::string& name, const StoreIndex& store, const Extent& patch) {
  constexpr int nnunet_slices = 12;
  const bool takes_slices = is_flat(patch) && !is_flat(store.plan.network.patch);
  if (name == "nnunet")
    return {takes_slices ? nnunet_slices : store.plan.batch_size, 0.01, 250'000};
  return part_of<TrainTask>(store.task()).fast_schedule(store, patch);
}

}  // namespace voxtrain
