#pragma once

#include <span>

#include "voxtrain/base/buffers.hpp"
#include "voxtrain/base/extent.hpp"
#include "voxtrain/threads/threads.hpp"

namespace voxtrain {

/// to[i] = change(from[i]), on all threads. They may be the same array.
template <class From, class To, class Change>
void transform_voxels(const From& from, To* to, const Change& change) {
  share_voxels(std::ssize(from), 1, [&](std::int64_t first, std::int64_t last) {
    std::transform(from.data() + first, from.data() + last, to + first, change);
  });
}

template <class Voxel>
struct Volume {
  Volume() = default;
  /// Of zeros.
  explicit Volume(const Extent& size) : Volume(unfilled(size)) {
    share_voxels(voxels(size), 1, [this](std::int64_t first, std::int64_t last) {
      std::fill(values.data() + first, values.data() + last, Voxel{});
    });
  }

  /// For a caller that writes every voxel.
  static Volume unfilled(const Extent& size) {
    Volume volume;
    volume.extent = size;
    volume.values.resize(voxels(size));
    return volume;
  }

  [[nodiscard]] Voxel& at(const Extent& position) { return values[offset_of(position, extent)]; }
  [[nodiscard]] Voxel at(const Extent& position) const {
    return values[offset_of(position, extent)];
  }

  [[nodiscard]] Volume cropped(const Box& box) const {
    Volume part = unfilled(box.extent);
    const Extent slice{1, box.extent[1], box.extent[2]};
    share_voxels(box.extent[0], voxels(slice), [&](std::int64_t first, std::int64_t last) {
      for (auto z = static_cast<int>(first); z < last; ++z)
        copy_box(values.data(), extent, {{box.start[0] + z, box.start[1], box.start[2]}, slice},
                 part.values.data(), box.extent, {z, 0, 0});
    });
    return part;
  }

  Extent extent{};
  LargeVector<Voxel> values;
};

/// Label values, as users' files have them.
using ValueMask = Volume<std::uint16_t>;

}  // namespace voxtrain
