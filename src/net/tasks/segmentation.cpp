#include "voxtrain/base/error.hpp"
#include "voxtrain/net/network_task.hpp"

namespace voxtrain {
namespace {

class SegmentationNetwork final : public NetworkTask {
  bool is_dense() const override { return true; }

  void check_model(const ArchitectureTraits& model) const override {
    require<UsageError>(has_voxel_outputs(model.task), "--model ", model.name,
                        ": the store has masks; give unet or resunet");
  }

  const char* presentation() const override { return "slide the patch over it, padded with zeros"; }

  Readout readout(const NetworkPlan& plan) const override {
    return plan.regions.empty() ? Readout::softmax : Readout::sigmoid;
  }

  std::vector<std::string> losses() const override {
    return {"dice", "balanced", "focal", "tversky", "top-k"};
  }

  bool has_deep_supervision() const override { return true; }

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
};

}  // namespace

const NetworkTask& NetworkTask::of(tasks::Segmentation /*task*/) {
  static const SegmentationNetwork part;
  return part;
}

}  // namespace voxtrain
