#include "voxtrain/train/settings.hpp"

#include "voxtrain/net/budget.hpp"

#include <algorithm>
#include <bit>

namespace voxtrain {

std::vector<std::pair<std::string, std::string>> named_values(const Settings& settings) {
  return {{"the store's contents", settings.store_identity},
          {"the network (--model, --patch-size, --channels)",
           concat(show(settings.network), ", ", settings.network.input_channels, " in, ",
                  settings.network.classes, " out")},
          {"--recipe", settings.recipe.name},
          {"--steps", settings.length.steps > 0 ? concat(settings.length.steps) : "not set"},
          {"--train-for",
           settings.length.seconds > 0 ? concat(settings.length.seconds, 's') : "not set"},
          {"--batch-size", concat(settings.batch_size)},
          {"--learning-rate", concat(settings.learning_rate)},
          {"--fold", settings.fold == all_folds ? "all" : concat(settings.fold)},
          {"--seed", concat(settings.seed)},
          {"--mirror-axes", show_axes(settings.recipe.augmentation.mirror)}};
}

namespace {

int first_fold(const StoreIndex& store) {
  std::uint32_t folds = 0;
  for (const CaseRow& row : store.rows) folds |= row.validates_in;
  return folds == 0 ? 0 : std::countr_zero(folds);
}

double expected_steps(const Length& length, double steps_per_second) {
  return length.steps > 0 ? static_cast<double>(length.steps) : length.seconds * steps_per_second;
}

/// The choices that stand for themselves, whatever the other settings are.
Settings with_plain_choices(Settings settings, const Choices& choices, const StoreIndex& store) {
  settings.store_identity = store.identity;
  settings.length = choices.length.value_or(settings.length);
  settings.batch_size = choices.batch_size.value_or(settings.batch_size);
  settings.learning_rate = choices.learning_rate.value_or(settings.learning_rate);
  settings.fold = choices.fold.value_or(settings.fold);
  settings.seed = choices.seed.value_or(settings.seed);
  AxisSet& mirror = settings.recipe.augmentation.mirror;
  mirror = choices.mirror_axes.value_or(mirror);
  require<UsageError>(settings.fold < store.folds, "--fold ", settings.fold,
                      ": the store has folds 0 to ", store.folds - 1,
                      "; give one of those, or all");
  return settings;
}

}  // namespace

double Length::fraction(std::int64_t steps_done, double seconds_done) const {
  return std::min(steps > 0 ? static_cast<double>(steps_done) / static_cast<double>(steps)
                            : seconds_done / seconds,
                  1.0);
}

Settings resolve_settings(const Choices& choices, const StoreIndex& store,
                          const NetworkPlan& planned, const Resources& resources) {
  const auto [ranks, on_gpus, flops, keeps_network] = resources;
  const Recipe recipe = make_recipe(choices.recipe.value_or("fast"), store.plan);
  NetworkPlan network = with_overrides(planned, store.plan.spacing, choices.network);
  const double budget = flops * choices.length.value_or(Length()).seconds;
  if (budget > 0 && recipe.name == "fast" && !keeps_network && !choices.network.patch &&
      choices.network.channels.empty())
    network = fit_to_budget(network, store.plan.spacing, budget);
  const Pace own = pace_of(recipe.name, store, network.patch);
  const Pace pace = own.at_batch(choices.batch_size.value_or(
      on_gpus ? std::max(own.batch, 2 * ranks) : std::max(own.batch, ranks)));
  const Length length = choices.length.value_or(Length{.steps = pace.steps});
  const double steps = expected_steps(length, flops / (training_flops(network) * pace.batch));
  return with_plain_choices({.network = network,
                             .recipe = recipe,
                             .length = length,
                             .batch_size = pace.batch,
                             .learning_rate = pace.learning_rate * recipe.length_factor(steps),
                             .fold = first_fold(store)},
                            choices, store);
}

Settings resume_settings(const Settings& before, const Choices& choices, const StoreIndex& store,
                         double steps_per_second) {
  Settings settings = before;
  require(before.network.classifies() == store.plan.network.classifies(), store.folder.string(),
          ": is for another task than the run; choose another run folder");
  NetworkOverrides overrides = choices.network;
  if (overrides.channels.empty()) overrides.channels = channels_of(before.network);
  settings.network = with_overrides(before.network, store.plan.spacing, overrides);
  settings.network.regions = store.plan.network.regions;
  settings.network.input_channels = store.plan.network.input_channels;
  settings.network.classes = store.plan.network.classes;
  if (choices.recipe && choices.recipe != before.recipe.name) {
    settings.recipe = make_recipe(*choices.recipe, store.plan);
    const Pace pace = pace_of(*choices.recipe, store, settings.network.patch)
                          .at_batch(choices.batch_size.value_or(before.batch_size));
    const double steps = expected_steps(choices.length.value_or(before.length), steps_per_second);
    settings.learning_rate = pace.learning_rate * settings.recipe.length_factor(steps);
  }
  return with_plain_choices(settings, choices, store);
}

std::vector<std::string> differences(const Settings& now, const Settings& before) {
  const auto ours = named_values(now);
  const auto theirs = named_values(before);
  std::vector<std::string> changes;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (ours[i] != theirs[i])
      changes.push_back(concat(ours[i].first, ": ", ours[i].second, ", was ", theirs[i].second));
  }
  return changes;
}

}  // namespace voxtrain
