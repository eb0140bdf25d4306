#pragma once

#include "voxtrain/image/volume.hpp"

namespace voxtrain {

using Flags = Volume<std::uint8_t>;

/// The voxels of `shape` that have a face on its outside or on the volume's.
Flags surface_of(const Flags& shape, bool is_2d);

/// For each voxel of `from`, the distance in millimetres to the nearest of `to`, which is not
/// empty.
std::vector<float> distances_between(const Flags& from, const Flags& to, const Spacing& spacing);

}  // namespace voxtrain
