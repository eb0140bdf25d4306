#pragma once

#include "voxtrain/cases/masks.hpp"

namespace voxtrain {

/// Brings a mask onto the voxels of the file `other`, or refuses it, showing both grids.
void fit_mask(Mask& mask, const ScanPlace& place, const Path& other, const Reading& reading);

}  // namespace voxtrain
