#include "voxtrain/net/budget.hpp"

#include "voxtrain/net/network.hpp"
#include "voxtrain/net/network_task.hpp"

namespace voxtrain {
namespace {

/// With fewer samples than the first, half the widths do better, and with fewer than the second, a
/// smaller patch.
constexpr double samples_for_full_width = 1500;
constexpr double samples_for_full_patch = 700;
/// A smaller patch sees too little around a structure, however many there are of it.
constexpr std::int64_t least_patch_voxels = std::int64_t{32} * 40 * 40;

}  // namespace

double training_flops(const NetworkPlan& network) {
  Graph graph({});
  Parameters parameters(graph);
  Ops forward;
  Layers layers(graph, parameters, forward);
  build_network(layers, network, graph.activation(1, network.patch, network.input_channels), true);
  double flops = 0;
  for (const Op& op : forward) flops += flops_of(op);
  return 3 * flops;
}

NetworkPlan fit_to_budget(const NetworkPlan& planned, const Spacing& spacing, double flops) {
  const auto samples_of = [&](const NetworkPlan& network) {
    return flops / training_flops(network);
  };
  if (!part_of<NetworkTask>(planned.task()).may_shrink() ||
      samples_of(planned) >= samples_for_full_width)
    return planned;
  NetworkPlan narrow = planned;
  for (Stage& stage : narrow.stages) stage.channels /= 2;

  NetworkPlan network = narrow;
  for (Extent wanted = planned.patch; samples_of(network) < samples_for_full_patch;) {
    // The longest side in millimetres gives way, so that the patch tends to a cube.
    const int axis = std::ranges::max(
        {0, 1, 2}, {}, [&](int i) { return wanted[i] > 8 ? wanted[i] * spacing[i] : 0; });
    if (--wanted[axis] < 8 || voxels(wanted) < least_patch_voxels) break;
    NetworkPlan smaller =
        with_overrides(plan_network({spacing, wanted, planned.input_channels, planned.classes}),
                       spacing, {.architecture = planned.architecture});
    for (Stage& stage : smaller.stages) stage.channels /= 2;
    smaller.regions = planned.regions;
    if (training_flops(smaller) < training_flops(network)) network = smaller;
  }
  return network;
}

}  // namespace voxtrain
