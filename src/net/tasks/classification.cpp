// A scan's class is a mask of one voxel.
#include "voxtrain/net/network_task.hpp"

namespace voxtrain {
namespace {

class ClassificationNetwork final : public NetworkTask {
  const char* advice_on_models() const override {
    return "the store has a class for each scan; give resnet";
  }
  const char* presentation() const override {
    return "shrink evenly if larger than the patch; centre in exactly the patch, padded with zeros";
  }
  // It is narrow already, and must see all of a scan.
  bool may_shrink() const override { return false; }

  Extent target_extent(const Extent& /*image*/) const override { return {1, 1, 1}; }

  Tensor targets_from_crops(Graph& /*graph*/, Ops& /*ops*/, const CropInputs& crops,
                            const Extent& /*patch*/) const override {
    return crops.masks;
  }

  float dice_weight() const override { return 0; }
};

}  // namespace

const NetworkTask& NetworkTask::of(tasks::Classification /*task*/) {
  static const ClassificationNetwork part;
  return part;
}

}  // namespace voxtrain
