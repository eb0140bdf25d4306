#include "voxtrain/net/prediction_graph.hpp"

#include "voxtrain/graph/samples.hpp"
#include "voxtrain/net/unet.hpp"

namespace voxtrain {

PredictionGraph::PredictionGraph(const NetworkPlan& plan, ActivationFormat format, int rows,
                                 int columns)
    : graph(format),
      parameters(graph),
      crop(declare_crops(graph, 1, plan.input_channels, plan.patch)),
      placement(graph.records<WindowPlacement>(1)),
      canvas(graph.planes(DType::f32, plan.patch[0], {plan.classes, rows, columns},
                          Lifetime::persistent)) {
  Ops ops;
  const Tensor input = input_from_crops(graph, ops, crop, plan.patch, false);
  Layers layers(graph, parameters, ops);
  const Tensor logits = unet(layers, plan, input, false).front();
  ops.emplace_back(AccumulateWindow{logits, placement, canvas});
  window = graph.add_program(std::move(ops));
}

}  // namespace voxtrain
