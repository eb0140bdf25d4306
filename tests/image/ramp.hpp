#pragma once

#include <numeric>

#include "voxtrain/image/volume.hpp"

namespace voxtrain::testing {

inline Volume<float> ramp(const Extent& extent) {
  Volume<float> volume(extent);
  std::iota(volume.values.begin(), volume.values.end(), 0.0F);
  return volume;
}

}  // namespace voxtrain::testing
