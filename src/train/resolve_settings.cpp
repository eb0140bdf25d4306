#include "voxtrain/train/resolve_settings.hpp"

#include <algorithm>

#include "emphasis.hpp"
#include "voxtrain/base/statistics.hpp"
#include "voxtrain/net/budget.hpp"
#include "voxtrain/net/network.hpp"
#include "voxtrain/run/pooling.hpp"
#include "voxtrain/store/case_source.hpp"
#include "voxtrain/train/default_recipes.hpp"

namespace voxtrain {
namespace {

/// A spacing within this factor of the store's is the store's, as a person would type it.
constexpr double rounding = 1.02;

/// After pre-training, so that a new head does not undo what the rest has learnt.
constexpr double fine_tuning_warm_up = 0.1;
constexpr double fine_tuning_rate = 0.5;

/// A share of the presets' rate. Those have a norm after every filter, which takes out what a long
/// step does to its scale. A given network may not.
constexpr double given_network_rate = 0.3;

double expected_steps(const Length& length, double steps_per_second) {
  return length.steps > 0 ? static_cast<double>(length.steps) : length.seconds * steps_per_second;
}

constexpr int most_useful_parts = 8;

/// That keeps every rank at work.
int least_batch_for(const Hardware& hardware) {
  int parts = most_useful_parts;
  while (hardware.ranks % parts != 0) --parts;
  return hardware.ranks / hardware.split.value_or(parts);
}

/// Two samples a GPU, or one a CPU rank, as far as that pays; further ranks split the samples.
int batch_for(const Hardware& hardware) {
  int parts = hardware.split.value_or(1);
  for (int more = 2; !hardware.split && more <= most_useful_parts; ++more) {
    if (hardware.ranks / parts > most_useful_batch && hardware.ranks % more == 0) parts = more;
  }
  const int replicas = hardware.ranks / parts;
  return hardware.are_gpus && 2 * replicas <= most_useful_batch ? 2 * replicas : replicas;
}

bool suits(const Extent& patch, const NetworkPlan& network) {
  return patch == network.patch ||
         std::ranges::equal(patch, total_stride(network.stages), [](int side, int stride) {
           return side % stride == 0 && side >= 2 * stride;
         });
}

/// The axes that are no coarser than the store's keep that; nothing if all do.
std::optional<Spacing> if_coarser(Spacing spacing, const StoreIndex& store) {
  for (int axis = 0; axis < 3; ++axis) {
    if (spacing[axis] < rounding * store.plan.spacing[axis])
      spacing[axis] = store.plan.spacing[axis];
  }
  return spacing != store.plan.spacing ? std::optional(spacing) : std::nullopt;
}

/// Whether a run may have a smaller network, patch or resolution than planned. A classifier's is
/// narrow already, and must see all of a scan.
bool may_shrink(const StoreIndex& store) { return !store.plan.network.traits().sees_whole_scans(); }

void check_against_store(const Choices& choices, const StoreIndex& store) {
  const Spacing& stored = store.plan.spacing;
  if (const auto& wanted = choices.spacing) {
    require<UsageError>(
        may_shrink(store),
        "--spacing: this network sees each scan whole; give --spacing to `voxtrain pack` instead");
    require<UsageError>(
        std::ranges::equal(*wanted, stored,
                           [](double mine, double its) { return mine * rounding > its; }),
        "--spacing ", show(*wanted), " is finer than the store's ", show(stored),
        "; give --spacing ", join(if_coarser(*wanted, store).value_or(stored), "x"),
        ", or pack the data again with that --spacing");
  }
  if (choices.plan_memory) {
    require<UsageError>(may_shrink(store),
                        "--plan-memory: this network sees each scan whole, so its patch is the "
                        "data's; leave it out");
    require<UsageError>(!choices.network.patch && choices.network.channels.empty(),
                        "--plan-memory chooses the patch and the stages; leave out --patch-size "
                        "and --channels, or it");
  }
  const std::vector<std::string> known = split(traits_of(store.task()).losses, ',');
  if (const auto& loss = choices.loss; loss && std::ranges::count(known, *loss) == 0)
    fail<UsageError>(
        "--loss ", *loss,
        known.size() > 1 ? " needs masks; give focal, or" : " is not for numbers or restoring;",
        " leave it out");
}

/// The store's plan at the run's spacing, with the network that `pack` would have given it.
DataPlan plan_at(const std::optional<Spacing>& spacing, const StoreIndex& store,
                 const Choices& choices) {
  const bool takes_slices =
      choices.network.is_flat && may_shrink(store) && !is_flat(store.plan.median_extent);
  if (!spacing && !takes_slices) return store.plan;
  DataPlan plan = store.plan.at(spacing.value_or(store.plan.spacing));
  if (takes_slices) plan.median_extent[slice_axis(plan.spacing)] = 1;
  plan.network = plan_network(plan.shape());
  plan.network.regions = store.plan.network.regions;
  plan.network.task = store.task();
  return plan;
}

/// Of the `fast` recipe's own schedule with `network`.
double default_flops(const StoreIndex& store, const NetworkPlan& network) {
  const Schedule own = schedule_of("fast", store, network.patch);
  return static_cast<double>(own.steps * own.batch) * training_flops(network);
}

/// A large batch learns less from each sample, so it is planned for as fewer of them.
double sample_flops(const Settings& settings, const StoreIndex& store, const Hardware& hardware) {
  const Schedule own = schedule_of("fast", store, settings.network.patch);
  const double worth =
      std::min<double>(own.batch * own.worth_of(settings.batch_size), settings.batch_size);
  const auto& [steps, seconds] = settings.length;
  // The rules are for steps of two samples, and a step of slices has more that cost less.
  const double share = 2.0 / own.batch;
  if (steps > 0) return share * sample_flops_in_samples(share * static_cast<double>(steps) * worth);
  return share * sample_flops_in_budget(seconds > 0
                                            ? hardware.flops * seconds * worth / settings.batch_size
                                            : default_flops(store, settings.network));
}

/// How many times the median case's sides a patch needs to hold four cases in five.
double room_for_most_cases(const StoreIndex& store) {
  std::vector<double> sizes;
  for (const CaseRow& row : store.rows)
    sizes.push_back(static_cast<double>(voxels(row.geometry.extent)));
  std::ranges::sort(sizes);
  return std::pow(quantile(sizes, 0.8) / quantile(sizes, 0.5),
                  is_flat(store.plan.median_extent) ? 1.0 / 2 : 1.0 / 3);
}

/// The user's choices, with the patch for a --plan-memory that is new to the run.
NetworkOverrides wanted_of(const NetworkPlan& network, const Choices& choices,
                           const StoreIndex& store, Settings& settings) {
  NetworkOverrides wanted = choices.network;
  wanted.is_flat = wanted.is_flat || (is_flat(store.plan.median_extent) && is_flat(network.patch));
  if (!choices.plan_memory || choices.plan_memory == settings.plan_memory) return wanted;
  settings.plan_memory = *choices.plan_memory;
  wanted.patch = patch_for_memory(network, plan_at(settings.spacing, store, choices).shape(),
                                  wanted, settings.plan_memory);
  return wanted;
}

// Each of these sets the spacing and the network.

void plan_from(const FromScratch& origin, const Choices& choices, const StoreIndex& store,
               const Hardware& hardware, Settings& settings) {
  const DataPlan plan = plan_at(settings.spacing, store, choices);
  NetworkPlan network = plan.network;
  // nnU-Net's larger presets found that the residual encoder makes more of the memory.
  if (choices.plan_memory && !choices.network.given)
    network = with_overrides(network, plan.spacing, {.architecture = Architecture::resunet});
  settings.network =
      with_overrides(network, plan.spacing, wanted_of(network, choices, store, settings));
  if (choices.plan_memory) {
    const bool holds_a_case = std::ranges::equal(settings.network.patch, plan.shape().median_extent,
                                                 std::greater_equal{});
    settings.reason =
        concat("two samples take about ", show_bytes(nominal_step_bytes(settings.network)),
               " of the ", show_bytes(settings.plan_memory),
               holds_a_case ? ", and the patch holds the median case already" : "");
  }
  if (!fits_to_budget(choices, store)) return;
  const Fitted fitted = fit_to_budget(
      settings.network, plan.shape(), origin.structures,
      {sample_flops(settings, store, hardware), !choices.spacing, room_for_most_cases(store)});
  settings.network = fitted.network;
  settings.spacing = if_coarser(fitted.spacing, store);
  settings.reason = fitted.reason;
}

/// The model's layers, spacing and patch, around this store's channels and labels.
void plan_from(const FromModel& origin, const Choices& choices, const StoreIndex& store,
               const Hardware& /*hardware*/, Settings& settings) {
  const NetworkPlan& source = origin.network;
  const bool is_pretrained = !traits_of(source.task).has_labels;
  const bool is_alike = is_pretrained || source.has_decoder() == store.plan.network.has_decoder();
  if (!choices.spacing && origin.spacing && is_alike && may_shrink(store))
    settings.spacing = if_coarser(*origin.spacing, store);
  Choices own = choices;
  own.network.is_flat =
      own.network.is_flat || (is_alike && is_flat(source.patch) && !own.network.patch);
  const DataPlan plan = plan_at(settings.spacing, store, own);
  NetworkPlan network = plan.network;
  if (source.given && !own.network.given) {
    own.network.given = source.given;
    own.network.given->input_channels.reset();
    for (const int head : source.given->heads())
      own.network.given->nodes[head].channels = Node::outputs;
    if (may_shrink(store) && !own.network.patch && !own.plan_memory)
      own.network.patch = source.patch;
  }
  if (own.network.given) {
    settings.network =
        with_overrides(network, plan.spacing, wanted_of(network, own, store, settings));
    return;
  }
  if (is_alike) {
    if (may_shrink(store) && is_flat(source.patch) == is_flat(network.patch))
      network.patch = source.patch;
    network.architecture = source.architecture;
    network.stages = source.stages;
    network.is_lean = source.is_lean;
    network.pools_skips = source.pools_skips;
    const Extent multiple = total_stride(source.stages);
    for (int axis = 0; axis < 3; ++axis)
      network.patch[axis] = std::max(round_up(network.patch[axis], multiple[axis]),
                                     std::min(2 * multiple[axis], source.patch[axis]));
  }
  const NetworkOverrides wanted = wanted_of(network, choices, store, settings);
  // Another patch must not make it deeper or wider than its weights.
  if (wanted.channels.empty() && wanted.patch && network.stages == source.stages &&
      suits(*wanted.patch, source))
    network.patch = *wanted.patch;
  settings.network = with_overrides(network, plan.spacing, wanted);
}

/// The run's own, with the store's channels and labels.
void plan_from(const FromCheckpoint& origin, const Choices& choices, const StoreIndex& store,
               const Hardware& /*hardware*/, Settings& settings) {
  const NetworkPlan& before = origin.settings.network;
  require(before.task == store.task(), store.folder.string(),
          ": is for another task than the run; choose another run folder");
  NetworkOverrides wanted = wanted_of(before, choices, store, settings);
  if (wanted.channels.empty() && !wanted.given) wanted.channels = channels_of(before);
  NetworkPlan& network = settings.network =
      with_overrides(before, settings.spacing.value_or(store.plan.spacing), wanted);
  network.regions = store.plan.network.regions;
  network.input_channels = store.plan.network.input_channels;
  network.classes = store.plan.network.classes;
  if (network.given) check_plan(network);
  if (network != before || settings.spacing != origin.settings.spacing) settings.reason.clear();
}

/// Where no length is given. A network that was fitted has as much arithmetic as the store's would.
Length default_length(Schedule own, const Settings& settings, const Choices& choices,
                      const StoreIndex& store, bool is_fitted) {
  if (is_fitted) {
    const NetworkPlan planned =
        with_overrides(plan_at({}, store, choices).network, store.plan.spacing, choices.network);
    const double steps =
        default_flops(store, planned) / training_flops(settings.network) / own.batch;
    own.steps = round_steps(steps);
  }
  return {.steps = own.at_batch(settings.batch_size).steps};
}

/// What the user chooses is no longer for the run to decide.
void choose_parts_of(Recipe& recipe, const Choices& choices) {
  if (choices.loss && choices.loss != recipe.loss) recipe.set_loss(*choices.loss);
  if (choices.augmentation) recipe.freedom.strengthens = false;
  if (choices.augmentation && choices.augmentation != recipe.strength) {
    recipe.set_strength(*choices.augmentation);
    if (recipe.strength == "none") recipe.augmentation.mirror = recipe.freedom.may_mirror = {};
  }
  if (choices.mirror_axes) recipe.freedom.may_mirror = {};
  recipe.augmentation.mirror = choices.mirror_axes.value_or(recipe.augmentation.mirror);
}

}  // namespace

bool fits_to_budget(const Choices& choices, const StoreIndex& store) {
  return may_shrink(store) && choices.recipe.value_or("fast") == "fast" && !choices.plan_memory &&
         !choices.network.patch && choices.network.channels.empty();
}

Settings resolve_settings(const Choices& choices, const StoreIndex& store, const Hardware& hardware,
                          const Origin& origin) {
  const auto* resumed = std::get_if<FromCheckpoint>(&origin);
  Settings settings = resumed ? resumed->settings : Settings{.fold = first_fold(store)};
  const auto* model = std::get_if<FromModel>(&origin);
  if (model) settings.init_from = std::filesystem::absolute(model->file);
  settings.store_identity = store.identity;
  settings.channels =
      channels_as_near_as(model ? model->channels : settings.channels, store.plan.channels);
  settings.fold = choices.fold.value_or(settings.fold);
  settings.seed = choices.seed.value_or(settings.seed);
  settings.length = choices.length.value_or(settings.length);
  require<UsageError>(settings.fold < store.folds, "--fold ", settings.fold,
                      ": the store has folds 0 to ", store.folds - 1,
                      "; give one of those, or all");
  check_against_store(choices, store);

  const std::string name = choices.recipe.value_or("fast");
  if (!resumed) {
    const Extent planned = plan_at({}, store, choices).network.patch;
    const Extent patch = is_flat(planned) ? planned : choices.network.patch.value_or(planned);
    const Schedule own = schedule_of(name, store, patch);
    settings.batch_size =
        std::max(own.batch, own.follows_batch ? batch_for(hardware) : least_batch_for(hardware));
  }
  settings.batch_size = choices.batch_size.value_or(settings.batch_size);
  settings.spacing =
      if_coarser(choices.spacing.value_or(settings.spacing.value_or(Spacing())), store);
  std::visit([&](const auto& from) { plan_from(from, choices, store, hardware, settings); },
             origin);

  Recipe& recipe = settings.recipe;
  if (!resumed || (choices.recipe && choices.recipe != recipe.name)) {
    const Schedule own = schedule_of(name, store, settings.network.patch);
    if (!resumed && !choices.length)
      settings.length = default_length(
          own, settings, choices, store,
          std::holds_alternative<FromScratch>(origin) && fits_to_budget(choices, store));
    const double steps = expected_steps(
        settings.length,
        resumed ? resumed->steps_per_second
                : hardware.flops / (training_flops(settings.network) * settings.batch_size));
    const double visits = steps * settings.batch_size / static_cast<double>(store.rows.size());
    recipe = make_recipe(name, store.plan, visits);
    recipe.fit_to_batch(1.0 * settings.batch_size / own.batch, visits);
    settings.learning_rate =
        own.at_batch(settings.batch_size).learning_rate * recipe.length_factor(steps);
    fit_to_patch(recipe, settings.network.patch, settings.spacing.value_or(store.plan.spacing));
    if (settings.network.given) settings.learning_rate *= given_network_rate;
    if (model && !traits_of(model->network.task).has_labels) {
      recipe.warm_up = fine_tuning_warm_up;
      settings.learning_rate *= fine_tuning_rate;
    }
  }
  choose_parts_of(recipe, choices);
  settings.frozen = choices.frozen.value_or(settings.frozen);
  settings.label_weights = choices.label_weights.value_or(settings.label_weights);
  settings.post = choices.post.over(settings.post, store.plan);
  check_frozen(settings);
  output_weights(settings, store.plan);
  require(!recipe.augmentation.keeps_priors || settings.network.has_decoder() ||
              store.task() == Task(tasks::Regression()) || !head_bias(settings.network).empty(),
          show(settings.network),
          ": its last layer needs a bias, which is to undo the drawing of rare answers; end it "
          "with a linear layer that has one");
  settings.learning_rate = choices.learning_rate.value_or(settings.learning_rate);
  return settings;
}

}  // namespace voxtrain
