#include "voxtrain/net/training_graph.hpp"

#include <fnmatch.h>
#include <algorithm>
#include <cmath>

#include "voxtrain/base/vectors.hpp"
#include "voxtrain/graph/backward.hpp"
#include "voxtrain/graph/muon.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/net/network.hpp"
#include "voxtrain/net/network_task.hpp"
#include "voxtrain/net/splitting.hpp"

namespace voxtrain {
namespace {

/// Each coarser output counts half as much, and the step's loss is the mean over the global batch.
void append_losses(Layers& layers, const TrainingGraph& step, const StepSpec& spec) {
  const float total = 2 - std::ldexp(2.0F, -static_cast<int>(step.logits.size()));
  Regions loss{{.labels = step.labels,
                .weight = 1 / (total * static_cast<float>(spec.global_batch)),
                .objective = spec.objective,
                .emphasis = step.crops.emphasis},
               step.members};
  for (const Tensor& logits : step.logits) {
    loss.logits = spec.has_undrawn_labels && !step.members.exists()
                      ? layers.marginalise(logits, loss.emphasis)
                      : logits;
    part_of<NetworkTask>(spec.network.task).add_loss(layers, loss, step.state.loss);
    loss.weight /= 2;
  }
}

/// Says which parameters stay as they are, and which Muon steps.
void sort_parameters(const Parameters& parameters, const StepSpec& spec, Update& update) {
  // Its work grows with the cube of the rows, which a filter of few taps would not repay.
  constexpr int most_pointwise_rows = 512;
  for (const Parameter& parameter : parameters.list()) {
    const Tensor& values = parameter.values;
    const bool is_frozen = std::ranges::any_of(spec.frozen, [&](const std::string& pattern) {
      return is_matched(parameter.name, pattern);
    });
    const bool is_too_tall =
        spec.network.given &&
        values.batch >
            std::max<std::int64_t>(most_pointwise_rows, values.elements() / values.batch);
    if (is_frozen || parameter.role == Parameter::Role::statistic) {
      update.held.push_back(values);
    } else if (spec.optimiser.kind == Optimiser::Kind::muon &&
               parameter.role == Parameter::Role::hidden_filter && !is_too_tall) {
      update.filters.push_back(values);
    }
  }
}

/// Shortens the patch's longest side until the step fits.
std::optional<Extent> patch_that_fits(StepSpec spec, Device& device, std::size_t limit) {
  if (spec.network.given && spec.network.given->patch) return std::nullopt;
  const Extent multiple = patch_multiple(spec.network);
  Extent& patch = spec.network.patch;
  const int parts = spec.split.parts;
  while (step_memory(spec, device, limit) > limit) {
    const int axis = std::ranges::max(
        {0, 1, 2}, {}, [&](int i) { return patch[i] > 2 * multiple[i] ? patch[i] : 0; });
    if (patch[axis] <= 2 * multiple[axis]) return std::nullopt;
    patch[axis] -= round_up(divide_up(patch[axis], 8), multiple[axis]);
    if (std::ranges::max(patch) < parts) return std::nullopt;
    spec.split = split_of(spec.network, parts, parts - 1);
  }
  return patch;
}

std::optional<int> parts_that_fit(StepSpec spec, Device& device, std::size_t limit) {
  const int most = std::min(std::ranges::max(spec.network.patch), most_parts);
  for (int parts = 2 * spec.split.parts; parts <= most; parts *= 2) {
    spec.split = split_of(spec.network, parts, parts - 1);
    if (step_memory(spec, device, limit) <= limit) return parts;
  }
  return std::nullopt;
}

}  // namespace

bool is_matched(const std::string& name, const std::string& pattern) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         fnmatch((pattern + ".*").c_str(), name.c_str(), 0) == 0;
}

TrainingGraph::TrainingGraph(const StepSpec& spec, const DeviceTraits& device)
    : graph({spec.precision, device.channel_multiple}), parameters(graph) {
  const NetworkPlan& plan = spec.network;
  const auto& task = part_of<NetworkTask>(plan.task);
  Ops augment;
  if (spec.largest_crop) {
    const AugmentedBatch batch(graph, plan, spec.micro_batch, *spec.largest_crop);
    crops = batch.crops;
    augment = batch.ops;
    input = batch.input;
    labels = batch.labels;
  } else {
    input = graph.activation(spec.micro_batch, plan.patch, plan.input_channels);
    graph.keep(input);
    labels = task.labels(plan);
    labels.batch = spec.micro_batch;
    labels = graph.like(labels, Lifetime::persistent);
  }
  if (spec.weighs_outputs || spec.has_undrawn_labels)
    crops.emphasis =
        graph.like({.batch = spec.micro_batch, .channels = plan.classes, .pitch = plan.classes},
                   Lifetime::persistent);
  if (!plan.regions.empty()) {
    members = graph.array(DType::u8, max_classes * plan.classes, Lifetime::persistent);
    member_table.resize(members.elements());
    for (int region = 0; region < plan.classes; ++region) {
      for (const int label : plan.regions[region]) member_table[label * plan.classes + region] = 1;
    }
  }

  Ops forward;
  Layers layers(graph, parameters, forward);
  layers.drop_by(crops.geometries);
  logits = build_network(layers, plan, input, traits_of(plan.task).has_deep_supervision);

  // The loss lies just before the gradients, so the last bucket sums it over the ranks too.
  constexpr int loss_room = 64;
  const int count = parameters.flat().channels;
  const auto floats = [&](int length) {
    return graph.array(DType::f32, length, Lifetime::persistent);
  };
  const Tensor reduced = floats(loss_room + count);
  state = {.optimiser = spec.optimiser,
           .parameters = parameters.flat(),
           .gradients = reduced.slice(loss_room, count),
           .velocity = floats(count),
           .squares = floats(spec.optimiser.kind == Optimiser::Kind::nesterov ? 0 : count),
           .loss = reduced.slice(0, 1),
           .learning_rate = floats(1),
           .report = floats(sizeof(StepReport) / sizeof(float)),
           .precision = spec.precision,
           .ranks = spec.ranks.value_or(1)};
  sort_parameters(parameters, spec, state);
  if (spec.ranks && !state.filters.empty() && spec.precision == DType::bf16)
    state.masters = floats(count);
  append_losses(layers, *this, spec);
  forward = with_heads_in_losses(std::move(forward));

  Gradients gradients{{state.parameters.buffer, state.gradients}};
  std::vector<Tensor> constants = state.held;
  constants.push_back(input);
  const Ops backward = differentiate(graph, forward, gradients, constants);
  const auto add_program = [&](const Ops& from_loss) {
    Ops ops = augment;
    append(ops, forward);
    append(ops, from_loss);
    std::erase_if(ops, [&](const Op& op) {
      return spec.stands_by && !std::holds_alternative<AllReduce>(op) &&
             !std::holds_alternative<Wait>(op);
    });
    // After the buckets, which must be the same on all ranks, though the parts' work differs.
    return graph.add_program(with_split(graph, ops, spec.split));
  };
  accumulate = add_program(backward);
  std::vector<Share> owned = muon::filter_shares(state);
  for (Share& filter : owned) filter.first += loss_room;
  accumulate_last =
      spec.ranks ? add_program(with_all_reduces(backward, reduced, device.bucket_bytes, owned))
                 : accumulate;
  update = graph.add_program({state});
  if (spec.can_probe && !spec.stands_by) {
    const auto adds_loss = [](const Op& op) { return std::holds_alternative<AddLoss>(op); };
    sums = std::get<AddLoss>(*std::ranges::find_if(forward, adds_loss)).sums;
    graph.keep(sums);
    if (!plan.has_decoder()) graph.keep(logits.front());
    Ops ops = augment;
    std::ranges::remove_copy_if(forward, std::back_inserter(ops), adds_loss);
    for (Op& op : ops) {
      if (auto* dropout = std::get_if<Dropout>(&op)) dropout->rate = 0;
    }
    probe = graph.add_program(with_split(graph, ops, spec.split));
  }
  input = spec.split.own(input);
  labels = spec.split.own(labels);
}

void TrainingGraph::write_constants(Executable& executable) const {
  if (members.exists()) executable.write(members, member_table);
}

void TrainingGraph::write_parameters(Executable& executable, std::vector<float> values) const {
  if (state.masters.exists()) {
    executable.write(state.masters, values);
    for (const Share& filter : muon::filter_shares(state)) {
      for (float& value : std::span(values).subspan(filter.first, filter.count))
        value = widen(narrow<Bf16>(value));
    }
  }
  executable.write(state.parameters, values);
}

std::size_t step_memory(const StepSpec& spec, Device& device, std::size_t limit) {
  const TrainingGraph step(spec, device.traits());
  // The next micro-batch arrives on the device while this one is in use.
  const std::size_t next_batch =
      spec.largest_crop ? step.crops.images.bytes() + step.crops.masks.bytes() : 0;
  return memory_needed(device, step.graph, limit) + next_batch;
}

bool step_fits(StepSpec spec, Device& device) {
  spec.micro_batch = 1;
  const std::size_t limit = device.free_memory();
  return step_memory(spec, device, limit) <= limit;
}

int fit_micro_batch(StepSpec spec, int samples, int most, Device& device) {
  const std::size_t limit = device.free_memory();
  std::size_t needed = 0;
  for (spec.micro_batch = std::min(samples, most); spec.micro_batch > 0; --spec.micro_batch) {
    if (samples % spec.micro_batch != 0) continue;
    needed = step_memory(spec, device, limit);
    if (needed <= limit) return spec.micro_batch;
  }
  spec.micro_batch = 1;
  // A margin, since what is free will have changed a little by the next attempt.
  const auto patch = patch_that_fits(spec, device, limit / 10 * 9);
  const auto parts = parts_that_fit(spec, device, limit / 10 * 9);
  fail("a step with ", show(spec.network), " needs ", show_bytes(needed), " for ",
       spec.split.parts > 1 ? concat("one of a sample's ", spec.split.parts, " parts")
                            : "one sample at a time",
       ", but a rank has ", show_bytes(limit), " free on the ", device.traits().description, "; ",
       patch                ? concat("--patch-size ", show(*patch), " would fit")
       : spec.network.given ? "give a smaller network"
                            : "choose fewer --channels",
       parts ? concat(", or --split ", *parts, " on ranks with that much each") : "");
}

}  // namespace voxtrain
