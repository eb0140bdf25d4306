#include "voxtrain/net/network_task.hpp"

namespace voxtrain {
namespace {

class SegmentationNetwork final : public NetworkTask {
  const char* advice_on_models() const override {
    return "the store has masks; give unet or resunet";
  }
  const char* presentation() const override { return "slide the patch over it, padded with zeros"; }
  bool may_shrink() const override { return true; }

  Extent target_extent(const Extent& image) const override { return image; }

  Tensor targets_from_crops(Graph& graph, Ops& ops, const CropInputs& crops,
                            const Extent& patch) const override {
    const Tensor labels = graph.planes(DType::u8, crops.masks.batch, patch, Lifetime::transient);
    ops.emplace_back(ResampleLabels{crops.masks, crops.geometries, labels});
    return labels;
  }

  float dice_weight() const override { return 1; }
};

}  // namespace

const NetworkTask& NetworkTask::of(tasks::Segmentation /*task*/) {
  static const SegmentationNetwork part;
  return part;
}

}  // namespace voxtrain
