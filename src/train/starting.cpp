#include "starting.hpp"

#include "lineage.hpp"
#include "parent.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/shared_doubts.hpp"
#include "voxtrain/model/model.hpp"
#include "voxtrain/store/structures.hpp"

namespace voxtrain {
namespace {

/// Returns whether they changed the run.
bool apply_choices(Checkpoint& state, const Invocation& options, const StoreIndex& store,
                   const Hardware& hardware) {
  const std::string folder = options.run.string();
  const double seconds = state.history.empty() ? 0 : state.history.back().seconds;
  Settings wanted = resolve_settings(
      options.choices, store, hardware,
      FromCheckpoint{state.settings,
                     seconds > 0 ? static_cast<double>(state.history.size()) / seconds : 0});
  const std::vector<std::string> changes = differences(wanted, state.settings);
  if (changes.empty()) return false;
  require(options.accept_changes, folder, ": was started with other settings:\n  ",
          join(changes, "\n  "),
          "\nChoose another run folder, or give --accept-changes to go on from its checkpoint with "
          "these.");
  require(!state.learnt.parameters.empty(), folder,
          ": is finished, and has no sound checkpoint to go on from; choose another run folder");
  if (const auto before =
          std::ranges::find(store.earlier, state.settings.store_identity, &Edition::identity);
      before != store.earlier.end() && before->cases > 0 && before->cases < store.rows.size())
    note("taking in the ",
         counted(static_cast<std::int64_t>(store.rows.size() - before->cases), "case"),
         " that the store has gained");
  warn("going on with changed settings:\n  ", join(changes, "\n  "));
  const bool has_steps_left = wanted.length.fraction(std::ssize(state.history), seconds) < 1;
  Settings cut_short = state.settings;
  cut_short.length = wanted.length;
  cut_short.post = wanted.post;
  require(has_steps_left || differences(wanted, cut_short).empty(), folder,
          ": has no steps left to train with these changes; give more --steps, or choose another "
          "run folder");
  if (wanted.recipe.optimiser.kind != state.settings.recipe.optimiser.kind)
    state.learnt = {.parameters = std::move(state.learnt.parameters)};
  // Scores on other cases, or of another network, say nothing about the best model of this one.
  if (wanted.store_identity != state.settings.store_identity ||
      wanted.fold != state.settings.fold || wanted.network != state.settings.network ||
      wanted.spacing != state.settings.spacing)
    state.curve = {};
  if (state.lineage && wanted.network.input_channels != state.settings.network.input_channels)
    state.lineage->has_gaps = true;
  // Checkups need cases that are still unseen. What they have decided stands.
  const bool has_other_cases =
      wanted.store_identity != state.settings.store_identity || wanted.fold != state.settings.fold;
  if (wanted.recipe.name != state.settings.recipe.name || wanted.recipe.freedom.is_empty() ||
      (has_other_cases && !state.course.set_aside.empty()))
    state.course.go_on_unmeasured(wanted.recipe.freedom, "its settings have changed");
  wanted.has_given_weights = state.settings.has_given_weights;
  state.settings = wanted;
  state.validation = {};
  return true;
}

bool has_given_weights(const Invocation& options) {
  return options.given && !options.given->weights.empty();
}

Settings as_sibling(Settings sibling, const Invocation& options, const StoreIndex& store,
                    const Hardware& hardware) {
  Settings settings = resolve_settings(options.choices, store, hardware, FromCheckpoint{sibling});
  sibling.fold = settings.fold;
  std::vector<std::string> changes = differences(settings, sibling);
  if (options.init_from.empty() != sibling.init_from.empty())
    changes.push_back(concat("--init-from: ", options.init_from.empty()
                                                  ? "not set, was " + sibling.init_from
                                                  : options.init_from.string() + ", was not set"));
  if (sibling.has_given_weights != has_given_weights(options))
    changes.emplace_back(
        sibling.has_given_weights
            ? "--model: brings no weights, and the other folds began with some; give it again"
            : "--model: brings weights, and the other folds began without");
  require(changes.empty() || options.accept_changes, options.run.parent_path().string(),
          ": was started with other settings:\n  ", join(changes, "\n  "),
          "\nChoose another run folder, or give --accept-changes to go on with these.");
  settings.init_from.clear();
  return settings;
}

Checkpoint new_run(Cluster& cluster, const Invocation& options, const StoreIndex& store,
                   const Hardware& hardware) {
  const auto settings_from = [&](const Origin& origin) {
    Settings settings = options.sibling
                            ? as_sibling(*options.sibling, options, store, hardware)
                            : resolve_settings(options.choices, store, hardware, origin);
    settings.has_given_weights = has_given_weights(options);
    return settings;
  };
  if (options.init_from.empty()) {
    FromScratch origin;
    if (!options.sibling && fits_to_budget(options.choices, store) &&
        traits_of(store.task()).has_labels)
      origin.structures = measure_structures(cluster, store);
    return cluster.together([&] {
      Checkpoint start{settings_from(origin)};
      if (!has_given_weights(options)) return start;
      say_what_fits(options.given->weights, start.settings.network, options.network_file);
      start.learnt.parameters = options.given->weights_as_trained(start.settings.network);
      start.lineage = options.given->lineage;
      return start;
    });
  }
  const Path path = cluster.from_root([&] { return parent_path(options, store).string(); });
  const Bytes bytes =
      cluster.from_root([&] { return model_bytes(read_parent(path, {options.run}, store)); });
  return cluster.together([&] {
    Model source = model_from(bytes, path);
    FromModel origin = origin_in(source.plan, path);
    if (source.plan.may_be_in_pixels() != store.plan.may_be_in_pixels()) origin.spacing.reset();
    Settings settings = settings_from(origin);
    settings.init_from = std::filesystem::absolute(path);
    if (!options.sibling)
      heed(doubts_about_parent(origin, settings, options.choices, store), options.scrutiny, path);
    fit_heads(source, settings.network, store.plan);
    say_what_fits(source.weights, settings.network, path);
    if (options.given) {
      source.weights.merge(options.given->weights_as_trained(settings.network));
      source.lineage.add(options.given->lineage);
    }
    return Checkpoint{.settings = std::move(settings),
                      .learnt = {std::move(source.weights)},
                      .lineage = source.lineage,
                      .course = {.mirror = source.plan.mirror_axes}};
  });
}

}  // namespace

void keep_to_edition(StoreIndex& store, const std::string& identity) {
  const auto cases = std::ssize(store.rows);
  const std::size_t superseded = store.superseded.size();
  if (!store.go_back_to(identity)) return;
  std::vector<std::string> changes;
  if (cases > std::ssize(store.rows))
    changes.push_back("gained " + counted(cases - std::ssize(store.rows), "case"));
  if (changes.empty() || superseded > store.superseded.size())
    changes.emplace_back("had corrections");
  note("the store has ", join(changes, " and "), " since this run began; it keeps to its ",
       store.rows.size(), ", and --accept-changes would take in the rest");
}

Run start_run(Cluster& cluster, const Invocation& options, const StoreIndex& store,
              const DeviceTraits& device, std::optional<Checkpoint> found) {
  const Hardware hardware{
      cluster.size(), device.is_gpu,
      cluster.size() * std::ranges::min(cluster.gather_one(device.nominal_flops)), options.split};
  Checkpoint state = found ? std::move(*found) : new_run(cluster, options, store, hardware);
  return cluster.together([&] {
    if (found && !state.lineage) state.lineage = lineage_from(state.settings, store);
    const bool is_changed = found && apply_choices(state, options, store, hardware);
    return Run(store, std::move(state), is_changed);
  });
}

}  // namespace voxtrain
