#include "voxtrain/net/network_task.hpp"

namespace voxtrain {
namespace {

class SegmentationNetwork final : public NetworkTask {
  Readout readout(const NetworkPlan& plan) const override {
    return plan.regions.empty() ? Readout::softmax : Readout::sigmoid;
  }

  Tensor fetched_targets(const NetworkPlan& /*plan*/, const Extent& crop) const override {
    return {.type = DType::u8, .extent = crop};
  }

  Tensor labels_from_crops(Graph& graph, AugmentedBatch& batch) const override {
    const Tensor labels =
        graph.planes(DType::u8, batch.input.batch, batch.input.extent, Lifetime::transient);
    batch.ops.emplace_back(ResampleLabels{batch.crops.masks, batch.crops.geometries, labels});
    return labels;
  }

  void add_loss(Layers& layers, const Regions& form, const Tensor& total) const override {
    layers.add_loss(form, total);
  }

  std::vector<Miss> misses(Executable& executable, const TrainingGraph& step) const override {
    return misses_of_labels(executable, step, step.members.exists() ? 0 : 1);
  }
};

}  // namespace

const NetworkTask& NetworkTask::of(tasks::Segmentation /*task*/) {
  return the<SegmentationNetwork>();
}

}  // namespace voxtrain
