#include <algorithm>
#include <bit>

#include "voxtrain/net/budget.hpp"
#include "voxtrain/train/settings.hpp"

namespace voxtrain {
namespace {

int first_fold(const StoreIndex& store) {
  std::uint32_t folds = 0;
  for (const CaseRow& row : store.rows) folds |= row.validates_in;
  return folds == 0 ? 0 : std::countr_zero(folds);
}

double expected_steps(const Length& length, double steps_per_second) {
  return length.steps > 0 ? static_cast<double>(length.steps) : length.seconds * steps_per_second;
}

bool suits(const Extent& patch, const NetworkPlan& network) {
  return patch == network.patch ||
         std::ranges::equal(patch, total_stride(network.stages), [](int side, int stride) {
           return side % stride == 0 && side >= 2 * stride;
         });
}

/// The store's, or a smaller one if the time is short and the user has left its size open.
NetworkPlan network_for(const FromScratch& /*origin*/, const Choices& choices,
                        const StoreIndex& store, const Hardware& hardware) {
  const NetworkOverrides& wanted = choices.network;
  const NetworkPlan network = with_overrides(store.plan.network, store.plan.spacing, wanted);
  const double budget = hardware.flops * choices.length.value_or(Length()).seconds;
  const bool is_open =
      choices.recipe.value_or("fast") == "fast" && !wanted.patch && wanted.channels.empty();
  return budget > 0 && is_open ? fit_to_budget(network, store.plan.spacing, budget) : network;
}

/// The model's layers, around this store's channels, labels and patch.
NetworkPlan network_for(const FromModel& origin, const Choices& choices, const StoreIndex& store,
                        const Hardware& /*hardware*/) {
  const NetworkPlan& source = origin.network;
  const NetworkOverrides& wanted = choices.network;
  NetworkPlan network = store.plan.network;
  if (is_same_task(source.task(), network.task())) {
    network.architecture = source.architecture;
    network.stages = source.stages;
    const Extent multiple = total_stride(source.stages);
    for (int axis = 0; axis < 3; ++axis)
      network.patch[axis] = std::max(round_up(network.patch[axis], multiple[axis]),
                                     std::min(2 * multiple[axis], source.patch[axis]));
  }
  // Another patch must not make it deeper or wider than its weights.
  if (wanted.channels.empty() && wanted.patch && network.stages == source.stages &&
      suits(*wanted.patch, source))
    network.patch = *wanted.patch;
  return with_overrides(network, store.plan.spacing, wanted);
}

/// The run's own, with the store's channels and labels.
NetworkPlan network_for(const FromCheckpoint& origin, const Choices& choices,
                        const StoreIndex& store, const Hardware& /*hardware*/) {
  const NetworkPlan& before = origin.settings.network;
  require(is_same_task(before.task(), store.task()), store.folder.string(),
          ": is for another task than the run; choose another run folder");
  NetworkOverrides wanted = choices.network;
  if (wanted.channels.empty()) wanted.channels = channels_of(before);
  NetworkPlan network = with_overrides(before, store.plan.spacing, wanted);
  network.regions = store.plan.network.regions;
  network.input_channels = store.plan.network.input_channels;
  network.classes = store.plan.network.classes;
  return network;
}

}  // namespace

Settings resolve_settings(const Choices& choices, const StoreIndex& store, const Hardware& hardware,
                          const Origin& origin) {
  const auto* resumed = std::get_if<FromCheckpoint>(&origin);
  Settings settings = resumed ? resumed->settings : Settings{.fold = first_fold(store)};
  if (const auto* model = std::get_if<FromModel>(&origin))
    settings.init_from = std::filesystem::absolute(model->file);
  settings.store_identity = store.identity;
  settings.network = std::visit(
      [&](const auto& from) { return network_for(from, choices, store, hardware); }, origin);
  settings.length = choices.length.value_or(settings.length);
  settings.batch_size = choices.batch_size.value_or(settings.batch_size);

  if (!resumed || (choices.recipe && choices.recipe != settings.recipe.name)) {
    settings.recipe = make_recipe(choices.recipe.value_or("fast"), store.plan);
    const Schedule own = schedule_of(settings.recipe.name, store, settings.network.patch);
    if (!resumed && !choices.batch_size)
      settings.batch_size = std::max(own.batch, (hardware.are_gpus ? 2 : 1) * hardware.ranks);
    const Schedule scaled = own.at_batch(settings.batch_size);
    if (!resumed && !choices.length) settings.length = {.steps = scaled.steps};
    const double steps_per_second =
        resumed ? resumed->steps_per_second
                : hardware.flops / (training_flops(settings.network) * settings.batch_size);
    settings.learning_rate = scaled.learning_rate * settings.recipe.length_factor(expected_steps(
                                                        settings.length, steps_per_second));
  }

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

}  // namespace voxtrain
