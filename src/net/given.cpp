#include "given.hpp"

#include <algorithm>

#include "voxtrain/base/error.hpp"
#include "voxtrain/net/budget.hpp"
#include "voxtrain/net/network.hpp"

namespace voxtrain {
namespace {

/// About what the store's own plan may take.
constexpr std::int64_t most_planned_bytes = std::int64_t{8} << 30U;

void shrink_to_memory(NetworkPlan& plan) {
  const Extent least = patch_near(plan, {1, 1, 1});
  const Extent multiple = patch_multiple(plan);
  while (plan.patch != least && nominal_step_bytes(plan) > most_planned_bytes) {
    const int axis = std::ranges::max(
        {0, 1, 2}, {}, [&](int i) { return plan.patch[i] > least[i] ? plan.patch[i] : 0; });
    plan.patch[axis] = std::max(
        least[axis], plan.patch[axis] - round_up(divide_up(plan.patch[axis], 16), multiple[axis]));
  }
}

void check_output(const NetworkPlan& plan, const Tensor& logits, bool is_first) {
  require(logits.channels == plan.classes, "it gives ", counted(logits.channels, "channel"),
          ", and the store needs ", plan.classes,
          R"(; give it that many, or "channels": "outputs")");
  if (!plan.has_decoder()) {
    require(
        logits.voxels() == 1, "it gives ", show(logits.extent),
        " voxels, and the store has answers for whole scans; pool them, as global_mean_pool does");
    return;
  }
  require(is_first ? logits.extent == plan.patch
                   : std::ranges::equal(plan.patch, logits.extent,
                                        [](int fine, int coarse) { return fine % coarse == 0; }),
          "it gives ", show(logits.extent),
          " voxels, and the store needs an answer for each of the patch's",
          is_first ? "" : ", or for every n-th",
          "; pad its convolutions, and upsample as often as it strides");
}

}  // namespace

Extent patch_near(const NetworkPlan& plan, const Extent& sides) {
  const Network network = nodes_of(plan);
  const bool is_2d = network.dimensions == 2;
  if (network.patch) return turned(*network.patch, is_2d ? flat_axis(plan.patch) : 0);
  const Extent multiple = patch_multiple(plan);
  Extent patch{};
  for (int axis = 0; axis < 3; ++axis)
    patch[axis] = std::max((sides[axis] + multiple[axis] / 2) / multiple[axis], 2) * multiple[axis];
  if (is_2d) patch[flat_axis(plan.patch)] = 1;
  return patch;
}

NetworkPlan with_given(NetworkPlan plan, const Spacing& spacing,
                       const NetworkOverrides& overrides) {
  const bool is_new = overrides.given && overrides.given != plan.given;
  const Network network = is_new ? overrides.given.value_or(Network()) : nodes_of(plan);
  require<UsageError>(overrides.channels.empty() && !overrides.architecture, network.name,
                      ": is a list of nodes, which a preset's --channels and --model cannot "
                      "change; leave them out");
  const bool is_2d = network.dimensions == 2;
  require<UsageError>(is_2d == is_flat(plan.patch) || (is_2d && plan.has_decoder()), network.name,
                      ": is ", network.dimensions, "-D, and ",
                      is_2d ? "must see each volume whole" : "the store's cases are 2-D",
                      "; give a ", is_2d ? 3 : 2, "-D network");
  plan = {.input_channels = plan.input_channels,
          .classes = plan.classes,
          .patch = plan.patch,
          .regions = plan.regions,
          .task = plan.task,
          .given = network};
  if (is_2d && !is_flat(plan.patch)) plan.patch[slice_axis(spacing)] = 1;
  if (const std::optional<Extent>& wanted = overrides.patch) {
    require<UsageError>(!is_2d || is_flat(*wanted), "--patch-size ", show(*wanted), ": ",
                        network.name, " is 2-D; give two sides");
    plan.patch = is_2d && (*wanted)[0] == 1 ? turned(*wanted, flat_axis(plan.patch)) : *wanted;
  } else if (is_new && (plan.has_decoder() || network.patch)) {
    plan.patch = patch_near(plan, plan.patch);
    check_plan(plan);
    shrink_to_memory(plan);
  }
  check_plan(plan);
  return plan;
}

void check_given(const NetworkPlan& plan) try {
  const Network network = network_of(plan);
  require(network.input_channels.value_or(plan.input_channels) == plan.input_channels, "it takes ",
          counted(network.input_channels.value_or(0), "channel"), ", and the store has ",
          plan.input_channels, "; give it that many");
  require(network.patch.value_or(plan.patch) == plan.patch, "it takes only a patch of ",
          show(network.patch.value_or(plan.patch)), "; leave out --patch-size");
  const Outline outline(plan);
  require(!outline.parameters.list().empty(), "it has no parameters to learn; add a convolution");
  for (std::size_t i = 0; i < outline.logits.size(); ++i) {
    try {
      check_output(plan, outline.logits[i], i == 0);
    } catch (const Error& error) {
      fail("node \"", network.nodes[network.outputs[i]].name, "\": ", error.what());
    }
  }
} catch (const Error& error) {
  fail(plan.given->name, ", on a patch of ", show(plan.patch), ": ", error.what());
}

}  // namespace voxtrain
