// A volume on another number of voxels that covers the same space.
#pragma once

#include "voxtrain/base/trilinear.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/image/volume.hpp"

namespace voxtrain {

/// For each voxel of one grid, the cell around it in another that covers the same space.
class GridMap {
 public:
  GridMap(const Extent& extent, const Extent& other);

  [[nodiscard]] Cell cell_at(const Extent& at) const {
    return {along_[0][at[0]], along_[1][at[1]], along_[2][at[2]]};
  }

 private:
  std::array<std::vector<Neighbours>, 3> along_;
};

/// Axes more than three times as coarse as the finest.
AxisSet coarse_axes(const Spacing& spacing);

/// Cubic, but linear along the `coarse` axes, where a cubic would ring between unlike slices.
Volume<float> resample_image(Volume<float> image, const Extent& extent, const AxisSet& coarse);

/// Each voxel takes the label with the greatest trilinear weight.
Volume<Label> resample_labels(Volume<Label> labels, const Extent& extent);

}  // namespace voxtrain
