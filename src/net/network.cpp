#include "voxtrain/net/network.hpp"

#include <algorithm>

#include "presets.hpp"

namespace voxtrain {

Network nodes_of(const NetworkPlan& plan) {
  if (plan.given) return *plan.given;
  Network network = preset_network(plan);
  const int across = flat_axis(plan.patch);
  if (!is_flat(plan.patch) ||
      std::ranges::any_of(network.nodes, [&](const Node& node) { return node.kernel[across] > 1; }))
    return network;
  network.dimensions = 2;
  return network.turned(across, true);
}

Network network_of(const NetworkPlan& plan) {
  Network network =
      plan.given ? plan.given->turned(plan.given->dimensions == 2 ? flat_axis(plan.patch) : 0)
                 : preset_network(plan);
  for (Node& node : network.nodes) {
    if (node.channels == Node::outputs) node.channels = plan.classes;
  }
  return network;
}

std::vector<Tensor> build_network(Layers& layers, const NetworkPlan& plan, const Tensor& input,
                                  bool deep_supervision) {
  const Network network = network_of(plan);
  std::vector<Tensor> logits(deep_supervision ? network.outputs.size() : 1);
  const std::vector<Tensor> values = add_network(layers, network, input, logits.size());
  for (std::size_t i = 0; i < logits.size(); ++i) logits[i] = values[network.outputs[i]];
  return logits;
}

Outline::Outline(const NetworkPlan& plan) {
  Layers layers(graph, parameters, forward);
  logits = build_network(layers, plan, graph.activation(1, plan.patch, plan.input_channels),
                         !plan.given || traits_of(plan.task).has_deep_supervision);
}

std::string head_bias(const NetworkPlan& plan) {
  const Network network = nodes_of(plan);
  return network.nodes[network.heads().front()].bias;
}

}  // namespace voxtrain
