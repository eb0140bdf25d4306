#include "voxtrain/store/store_task.hpp"

namespace voxtrain {
namespace {

class StoredMasks final : public StoreTask {
  std::span<const TargetVolume> volumes() const override {
    static constexpr std::array both{
        TargetVolume{"mask", "Resampled; indices into the plan's labels", &CaseGeometry::extent,
                     &PackedCase::mask},
        TargetVolume{"original_mask", "On the scan's own voxels; indices into the plan's labels",
                     &CaseGeometry::original_extent, &PackedCase::original_mask}};
    return both;
  }

  std::size_t measured_labels(const Labelling& labelling) const override {
    return labelling.labels.size();
  }
};

}  // namespace

const StoreTask& StoreTask::of(tasks::Segmentation /*task*/) { return the<StoredMasks>(); }

}  // namespace voxtrain
