// A volume on other voxels.
#pragma once

#include "voxtrain/base/trilinear.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/image/grid.hpp"

namespace voxtrain {

/// For each voxel of one grid, the cell around it in another that covers the same space.
class GridMap {
 public:
  GridMap(const Extent& extent, const Extent& other);

  [[nodiscard]] const std::vector<Neighbours>& along(int axis) const { return along_[axis]; }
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

// From one grid to any other, trilinearly in world space. Beyond the first, an image has its least
// value, and a mask is background.
Volume<float> regrid_image(const Volume<float>& image, const Grid& from, const Grid& to);
Volume<Label> regrid_labels(const Volume<Label>& labels, const Grid& from, const Grid& to);
/// Each voxel takes the nearest value, which keeps every voxel that the grids share.
Volume<std::uint16_t> regrid_values(const Volume<std::uint16_t>& values, const Grid& from,
                                    const Grid& to);

}  // namespace voxtrain
