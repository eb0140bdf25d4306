#include "starting.hpp"

#include "lineage.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/model/model.hpp"
#include "voxtrain/net/training_graph.hpp"

namespace voxtrain {
namespace {

/// The source's layers, around this store's channels, labels and patch.
NetworkPlan network_like(const NetworkPlan& source, NetworkPlan planned) {
  if (source.classifies() != planned.classifies()) return planned;
  planned.architecture = source.architecture;
  planned.stages = source.stages;
  const Extent multiple = total_stride(source.stages);
  for (int axis = 0; axis < 3; ++axis)
    planned.patch[axis] = std::max(round_up(planned.patch[axis], multiple[axis]),
                                   std::min(2 * multiple[axis], source.patch[axis]));
  return planned;
}

bool suits(const Extent& patch, const NetworkPlan& network) {
  return patch == network.patch ||
         std::ranges::equal(patch, total_stride(network.stages), [](int side, int stride) {
           return side % stride == 0 && side >= 2 * stride;
         });
}

/// Leaves the tensors that fit, and says which those are.
void keep_what_fits(Model& source, const NetworkPlan& network, const DataPlan& plan,
                    const Path& path) {
  if (source.plan.labels != plan.labels || source.plan.regions != plan.regions)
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

}  // namespace

bool has_sound_end(const RunFolder& folder) try {
  if (!std::filesystem::exists(folder.summary())) return false;
  read_model(folder.model());
  read_results(folder.results());
  return true;
} catch (const Error&) {
  return false;
}

std::optional<Checkpoint> find_checkpoint(const RunFolder& folder) {
  std::vector<std::string> faults;
  for (const Path& file : {folder.checkpoint(), folder.previous_checkpoint()}) {
    if (!std::filesystem::exists(file)) continue;
    Checkpoint state;
    try {
      state = read_checkpoint(file);
    } catch (const h5::NewerFormat&) {
      throw;
    } catch (const Error& error) {
      faults.emplace_back(error.what());
      continue;
    }
    if (!faults.empty()) {
      // Out of the way, or the next checkpoint would push it over the good one.
      const Path kept = folder.path / "checkpoint.damaged.h5";
      std::filesystem::rename(folder.checkpoint(), kept);
      warn(faults.front(), "\nit is now ", kept.string(),
           "; going back to the previous checkpoint, of step ", state.history.size());
    }
    return state;
  }
  if (has_sound_end(folder)) {
    Results results = read_results(folder.results());
    return Checkpoint{std::move(results.settings), std::move(results.history)};
  }
  require(
      faults.empty(), join(faults, "\n"),
      "\nThere is no sound checkpoint to resume from; to start again, choose another run folder.");
  for (const Path& file :
       {folder.model(), folder.summary(), folder.scores(), folder.path / index_name}) {
    require(!std::filesystem::exists(file), folder.path.string(), ": holds ",
            file.filename().string(), " but no checkpoint; choose another run folder");
  }
  if (std::filesystem::exists(folder.results()))
    read_results(folder.results());  // refuses another program's file
  for (const Path& file : {folder.best(), folder.report()}) {
    require(!std::filesystem::exists(file) || std::filesystem::exists(folder.results()),
            folder.path.string(), ": holds ", file.filename().string(),
            ", which a run there would replace; choose another run folder");
  }
  return std::nullopt;
}

bool apply_choices(Checkpoint& state, const TrainOptions& options, const StoreIndex& store) {
  const std::string folder = options.run.string();
  const double seconds = state.history.empty() ? 0 : state.history.back().seconds;
  const Settings wanted =
      resume_settings(state.settings, options.choices, store,
                      seconds > 0 ? static_cast<double>(state.history.size()) / seconds : 0);
  const std::vector<std::string> changes = differences(wanted, state.settings);
  if (changes.empty()) return false;
  require(options.accept_changes, folder, ": was started with other settings:\n  ",
          join(changes, "\n  "),
          "\nChoose another run folder, or give --accept-changes to go on from its checkpoint with "
          "these.");
  require(!state.learnt.parameters.empty(), folder,
          ": is finished, and has no sound checkpoint to go on from; choose another run folder");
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
      wanted.fold != state.settings.fold || wanted.network != state.settings.network)
    state.curve = {};
  if (state.lineage && wanted.network.input_channels != state.settings.network.input_channels)
    state.lineage->has_gaps = true;
  state.settings = wanted;
  state.validation = {};
  return true;
}

Checkpoint new_run(Cluster& cluster, const TrainOptions& options, const StoreIndex& store,
                   const DeviceTraits& device) {
  Resources resources{cluster.size(), device.is_gpu,
                      cluster.size() * std::ranges::min(cluster.gather_one(device.nominal_flops))};
  if (options.init_from.empty())
    return {cluster.together(
        [&] { return resolve_settings(options.choices, store, store.plan.network, resources); })};
  resources.keeps_network = true;
  const Bytes image = cluster.from_root([&] { return model_image(read_parent(options, store)); });
  return cluster.together([&] {
    Model source = model_from(image, options.init_from);
    NetworkPlan network = network_like(source.plan.network, store.plan.network);
    const Choices& choices = options.choices;
    // Another patch must not make it deeper or wider than its weights.
    if (choices.network.channels.empty() && choices.network.patch &&
        network.stages == source.plan.network.stages &&
        suits(*choices.network.patch, source.plan.network))
      network.patch = *choices.network.patch;
    Settings settings = resolve_settings(choices, store, network, resources);
    settings.init_from = std::filesystem::absolute(options.init_from);
    keep_what_fits(source, settings.network, store.plan, options.init_from);
    return Checkpoint{.settings = std::move(settings),
                      .learnt = {std::move(source.weights)},
                      .lineage = source.lineage};
  });
}

}  // namespace voxtrain
