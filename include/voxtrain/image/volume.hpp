#pragma once

#include <vector>

#include "voxtrain/base/extent.hpp"

namespace voxtrain {

template <class Voxel>
struct Volume {
  Volume() = default;
  explicit Volume(const Extent& size) : extent(size), values(voxels(size)) {}

  [[nodiscard]] Voxel& at(const Extent& position) { return values[offset_of(position, extent)]; }
  [[nodiscard]] Voxel at(const Extent& position) const {
    return values[offset_of(position, extent)];
  }

  [[nodiscard]] Volume cropped(const Box& box) const {
    Volume part(box.extent);
    copy_box(values.data(), extent, box, part.values.data(), box.extent);
    return part;
  }

  Extent extent{};
  std::vector<Voxel> values;
};

}  // namespace voxtrain
