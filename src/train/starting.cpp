#include "starting.hpp"

#include "find_checkpoint.hpp"
#include "lineage.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/model/model.hpp"
#include "voxtrain/net/training_graph.hpp"
#include "voxtrain/store/structures.hpp"

namespace voxtrain {
namespace {

/// Leaves the tensors that fit, and says which those are.
void keep_what_fits(Model& source, const NetworkPlan& network, const DataPlan& plan,
                    const Path& path) {
  if (source.plan.labels != plan.labels || source.plan.regions != plan.regions ||
      source.plan.network.task() != network.task())
    std::erase_if(source.weights,
                  [](const auto& entry) { return entry.first.starts_with("head."); });
  const TrainingGraph step({.network = network}, {});
  std::vector<float> flat(step.parameters.flat().elements());
  const std::vector<std::string> fresh = take_weights(source.weights, step.parameters, flat);
  const std::size_t all = step.parameters.list().size();
  require(fresh.size() < all, path.string(), ": has no tensor that fits ", show(network),
          "; leave out --channels and --model, to take its own");
  note("took ", all - fresh.size(), " of ", all, " tensors from ", path.string(),
       fresh.empty() ? "" : ": all but ", join(fresh, ", "));
}

Model read_parent(const TrainOptions& options, const StoreIndex& store) {
  std::error_code absent;
  require(!std::filesystem::equivalent(options.init_from, RunFolder{options.run}.best(), absent),
          options.init_from.string(),
          ": would be replaced by this run's; choose another run folder");
  Model parent = read_model(options.init_from);
  if (is_pretraining(parent.plan.network.task()) && parent.lineage.cases.empty()) return parent;
  if (const RunFolder folder{options.init_from};
      parent.lineage.cases.empty() && has_sound_end(folder))
    parent.lineage = lineage_from(read_results(folder.results()).settings, store);
  // A hash is of all channels, in their order.
  if (!std::ranges::equal(parent.plan.channels, store.plan.channels,
                          [](const auto& a, const auto& b) { return a.name == b.name; }) &&
      parent.plan.channels.size() + store.plan.channels.size() > 2)
    parent.lineage.has_gaps = true;
  return parent;
}

/// Returns whether they changed the run.
bool apply_choices(Checkpoint& state, const TrainOptions& options, const StoreIndex& store,
                   const Hardware& hardware) {
  const std::string folder = options.run.string();
  const double seconds = state.history.empty() ? 0 : state.history.back().seconds;
  const Settings wanted = resolve_settings(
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
      before != store.earlier.end())
    note("taking in the ",
         counted(static_cast<std::int64_t>(store.rows.size() - before->cases), "case"),
         " that the store has gained");
  warn("going on with changed settings:\n  ", join(changes, "\n  "));
  const bool has_steps_left = wanted.length.fraction(std::ssize(state.history), seconds) < 1;
  Settings cut_short = state.settings;
  cut_short.length = wanted.length;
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
  state.settings = wanted;
  state.validation = {};
  return true;
}

Checkpoint new_run(Cluster& cluster, const TrainOptions& options, const StoreIndex& store,
                   const Hardware& hardware) {
  if (options.init_from.empty()) {
    FromScratch origin;
    if (fits_to_budget(options.choices, store) && !is_pretraining(store.task()))
      origin.structures = measure_structures(cluster, store);
    return {cluster.together(
        [&] { return resolve_settings(options.choices, store, hardware, origin); })};
  }
  const Bytes bytes = cluster.from_root([&] { return model_bytes(read_parent(options, store)); });
  return cluster.together([&] {
    Model source = model_from(bytes, options.init_from);
    Settings settings = resolve_settings(
        options.choices, store, hardware,
        FromModel{source.plan.network, options.init_from,
                  source.plan.averaged_from ? std::optional(source.plan.spacing) : std::nullopt});
    keep_what_fits(source, settings.network, store.plan, options.init_from);
    return Checkpoint{.settings = std::move(settings),
                      .learnt = {std::move(source.weights)},
                      .lineage = source.lineage};
  });
}

}  // namespace

Run start_run(Cluster& cluster, const TrainOptions& options, const StoreIndex& store,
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
