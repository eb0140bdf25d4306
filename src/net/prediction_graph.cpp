#include "voxtrain/net/prediction_graph.hpp"

#include "voxtrain/graph/samples.hpp"
#include "voxtrain/net/network.hpp"
#include "voxtrain/net/network_task.hpp"

namespace voxtrain {

PredictionGraph::PredictionGraph(const NetworkPlan& plan, ActivationFormat format,
                                 const Extent& largest_crop, int area, bool frozen,
                                 const Split& split)
    : graph(format),
      parameters(graph),
      crop(declare_crops(graph, 1, plan.input_channels, largest_crop)),
      placement(graph.records<WindowPlacement>(1)) {
  Ops ops;
  const Tensor input = input_from_crops(graph, ops, crop, plan.patch, false);
  Layers layers(graph, parameters, ops);
  const Tensor logits = build_network(layers, plan, input, false).front();
  for (Op& op : ops) {
    if (auto* conv = std::get_if<ConvForward>(&op)) conv->frozen = frozen;
  }
  canvas =
      graph.planes(DType::f32, logits.extent[0], {plan.classes, 1, area}, Lifetime::persistent);
  ops.emplace_back(
      AccumulateWindow{logits, placement, canvas, part_of<NetworkTask>(plan.task).readout(plan)});
  window = graph.add_program(with_split(graph, ops, split));
}

}  // namespace voxtrain
