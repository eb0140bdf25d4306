#include "parent.hpp"

#include <algorithm>

#include "lineage.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/net/network.hpp"
#include "voxtrain/net/training_graph.hpp"
#include "voxtrain/run/folds_folder.hpp"
#include "voxtrain/run/pooling.hpp"

namespace voxtrain {
namespace {

std::string remedy_for(const FromModel& parent) {
  return concat("; pack the data with --plan-from ", parent.file.string());
}

void compare_spacings(const FromModel& parent, const Spacing& own, Doubt::Kind if_far,
                      Doubts& doubts) {
  const Spacing theirs = parent.spacing.value_or(own);
  double factor = 1;
  for (int axis = 0; axis < 3; ++axis) {
    if (parent.network.patch[axis] > 1)
      factor = std::max({factor, theirs[axis] / own[axis], own[axis] / theirs[axis]});
  }
  // Augmentation has shown it scans that are scaled by as much.
  constexpr double near = 1.25;
  if (factor > 1.05)
    doubts.push_back(doubt_about(parent.file, factor > near ? if_far : Doubt::near_plan,
                                 "was trained at ", show(theirs), ", and this store allows only ",
                                 show(own), remedy_for(parent)));
}

void compare_channels(const FromModel& parent, const std::vector<ChannelPlan>& stored,
                      Doubt::Kind if_far, Doubts& doubts) {
  for (std::size_t i = 0; parent.channels.size() == stored.size() && i < stored.size(); ++i) {
    const ChannelPlan& theirs = parent.channels[i];
    const ChannelPlan& own = stored[i];
    const double slack = (theirs.high - theirs.low) / 10;
    if (theirs.normalisation != own.normalisation) {
      const bool is_the_same_kind = plain_name(theirs.name) == plain_name(own.name);
      doubts.push_back(doubt_about(parent.file, is_the_same_kind ? if_far : Doubt::near_plan,
                                   "had its channel ", i, " (", theirs.name,
                                   ") normalised in another way than the store's ", own.name,
                                   is_the_same_kind ? remedy_for(parent) : ""));
    } else if (own.low > theirs.low + slack || own.high < theirs.high - slack) {
      doubts.push_back(doubt_about(
          parent.file, Doubt::near_plan, "saw its channel ", i, " (", theirs.name, ") from ",
          fixed(theirs.low, 0), " to ", fixed(theirs.high, 0), ", and the store has kept only ",
          fixed(own.low, 0), " to ", fixed(own.high, 0), remedy_for(parent)));
    }
  }
}

}  // namespace

Path parent_path(const Invocation& options, const StoreIndex& store) {
  const Path& given = options.init_from;
  if (!std::filesystem::is_directory(given)) return given;
  const std::vector<Path> runs = list_runs(given.string());
  if (runs.front() == given) return given;
  // Another fold's weights would have been trained on this one's validation cases.
  const Path own = FoldsFolder{given}.run_of(options.choices.fold.value_or(first_fold(store))).path;
  return std::ranges::count(runs, own) > 0 ? own : runs.front();
}

FromModel origin_in(const DataPlan& parent, const Path& path) {
  Spacing spacing = parent.spacing;
  for (int axis = 0; axis < 3; ++axis) {
    if (parent.keeps_slices && parent.network.patch[axis] == 1) spacing[axis] = 0;
  }
  return {parent.network, path, spacing, parent.channels};
}

Doubts doubts_about_parent(const FromModel& parent, const Settings& settings,
                           const Choices& choices, const StoreIndex& store) {
  const Doubt::Kind if_far =
      parent.network.task == store.task() ? Doubt::other_plan : Doubt::near_plan;
  Doubts doubts;
  if (!choices.spacing && parent.network.has_decoder() == settings.network.has_decoder())
    compare_spacings(parent, settings.spacing.value_or(store.plan.spacing), if_far, doubts);
  compare_channels(parent, store.plan.channels, if_far, doubts);
  return doubts;
}

void fit_heads(Model& source, const NetworkPlan& network, const DataPlan& plan) {
  const DataPlan& before = source.plan;
  const bool is_same_task = before.network.task == network.task;
  if (is_same_task && before.labels == plan.labels && before.regions == plan.regions) return;
  // For each output, the parent's of the same name. A label's row means nothing to a region.
  const std::vector<std::string> known = before.output_names();
  std::map<std::size_t, std::size_t> rows;
  std::vector<std::string> kept;
  const std::vector<std::string> names = plan.output_names();
  for (std::size_t i = 0;
       is_same_task && before.regions.empty() == plan.regions.empty() && i < names.size(); ++i) {
    auto found = std::ranges::find(known, names[i]);
    if (found == known.end()) found = std::ranges::find(known, plain_name(names[i]), plain_name);
    if (found == known.end()) continue;
    rows[i] = found - known.begin();
    kept.push_back(names[i]);
  }
  // The background alone would only favour itself over all the new labels.
  if (network.has_decoder() && plan.regions.empty() && rows.size() == 1 && rows.contains(0))
    rows.clear();

  const Outline outline(network);
  const Weights fresh = rows.empty()
                            ? Weights()
                            : to_weights(outline.parameters, outline.parameters.initial_values(0));
  const Network nodes = nodes_of(before.network);
  bool has_kept = false;
  for (const int head : nodes.heads()) {
    for (const std::string& name : {nodes.nodes[head].weight, nodes.nodes[head].bias}) {
      const auto theirs = source.weights.extract(name);
      if (theirs.empty() || !fresh.contains(name) ||
          nodes.nodes[head].kind == Node::Kind::conv_transpose)
        continue;
      NamedTensor ours = fresh.at(name);
      const std::size_t width = ours.values.size() / names.size();
      if (theirs.mapped().values.size() != width * known.size()) continue;
      for (const auto& [row, from] : rows)
        std::copy_n(&theirs.mapped().values[from * width], width, &ours.values[row * width]);
      source.weights[name] = std::move(ours);
      has_kept = true;
    }
  }
  if (has_kept) note("the head keeps its rows for ", some_of(kept));
}

void say_what_fits(const Weights& weights, const NetworkPlan& network, const Path& path) {
  const TrainingGraph step({.network = network}, {});
  std::vector<float> flat(step.parameters.flat().elements());
  const std::vector<std::string> fresh = take_weights(weights, step.parameters, flat);
  const std::size_t all = step.parameters.list().size();
  require(fresh.size() < all, path.string(), ": has no tensor that fits ", show(network),
          "; leave out --channels and --model, to take its own");
  note("took ", all - fresh.size(), " of ", all, " tensors from ", path.string(),
       fresh.empty() ? "" : ": all but ", join(fresh, ", "));
}

Model read_parent(const Path& path, const RunFolder& child, const StoreIndex& store) {
  std::error_code absent;
  require(!std::filesystem::equivalent(path, child.best(), absent), path.string(),
          ": would be replaced by this run's; choose another run folder");
  Model parent = read_model(path);
  parent.shift_logits(-1);
  parent.plan.prior_shifts.clear();
  if (!traits_of(parent.plan.network.task).has_labels && parent.lineage.cases.empty())
    return parent;
  if (const RunFolder folder{path}; parent.lineage.cases.empty() && has_sound_end(folder))
    parent.lineage = lineage_from(read_results(folder.results()).settings, store);
  // A hash is of all channels, in their order.
  if (!std::ranges::equal(parent.plan.channels, store.plan.channels,
                          [](const auto& a, const auto& b) { return a.name == b.name; }) &&
      parent.plan.channels.size() + store.plan.channels.size() > 2)
    parent.lineage.has_gaps = true;
  return parent;
}

}  // namespace voxtrain
