#include "voxtrain/train/default_recipes.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "train_task.hpp"

namespace voxtrain {
namespace {

constexpr float pi = std::numbers::pi_v<float>;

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
  // Until each case has been drawn several times, none is known by heart. The last checkup leaves
  // half of the run for what it decides, and for the cases that were set aside.
  constexpr double least_visits = 8;
  for (const double part : {0.125, 0.25, 0.5}) {
    if (part * visits >= least_visits) recipe.freedom.checkups.push_back(part);
  }
  if (recipe.freedom.checkups.empty()) recipe.freedom = {};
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

std::int64_t round_steps(double steps) {
  return std::clamp<std::int64_t>(std::llround(steps / 100) * 100, 1000, 250'000);
}

double Schedule::worth_of(int other) const {
  const double k = std::max(1.0, static_cast<double>(other) / batch);
  return std::min(k, std::sqrt(8 * k));
}

Schedule Schedule::at_batch(int other) const {
  if (!follows_batch) return {other, learning_rate, steps, false};
  const double k = std::max(1.0, static_cast<double>(other) / batch);
  return {other, learning_rate * std::min(std::sqrt(k), 4.0),
          std::max<std::int64_t>(1, std::llround(static_cast<double>(steps) / worth_of(other)))};
}

Recipe make_recipe(const std::string& name, const DataPlan& plan, double visits) {
  Recipe recipe = name == "nnunet" ? nnunet_recipe(plan) : fast_recipe(plan, visits);
  recipe.augmentation.keeps_priors = true;
  return recipe;
}

void fit_to_patch(Recipe& recipe, const Extent& patch, const Spacing& spacing) {
  Augmentation& augmentation = recipe.augmentation;
  for (int axis = 0; axis < 3; ++axis) {
    augmentation.flat[axis] = patch[axis] == 1;
    recipe.freedom.may_mirror[axis] = recipe.freedom.may_mirror[axis] && patch[axis] > 1;
  }
  if (recipe.name != "nnunet") return;
  // nnU-Net goes by the patch's shape, with the coarsest axis first.
  augmentation.tilts_by_spacing = false;
  Extent sides = patch;
  std::ranges::sort(sides);
  if (is_flat(patch)) {
    if (sides[2] > 1.5 * sides[1]) augmentation.flat_rotation = pi / 12;
  } else {
    const auto coarsest = std::ranges::max_element(spacing) - spacing.begin();
    augmentation.flat[coarsest] = sides[2] > 3 * patch[coarsest];
  }
}

Schedule schedule_of(const std::string& name, const StoreIndex& store, const Extent& patch) {
  constexpr int nnunet_slices = 12;
  const bool takes_slices = is_flat(patch) && !is_flat(store.plan.network.patch);
  if (name == "nnunet")
    return {takes_slices ? nnunet_slices : store.plan.batch_size, 0.01, 250'000, false};
  return part_of<TrainTask>(store.task()).fast_schedule(store, patch);
}

}  // namespace voxtrain
