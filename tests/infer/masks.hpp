#pragma once

#include "voxtrain/scores/measure.hpp"

namespace voxtrain::testing {

inline const Labelling two_labels{{{"background", 0}, {"bright", 7}}};

using Values = LargeVector<std::uint16_t>;

inline ValueMask mask_of(const Extent& extent, Values values) {
  ValueMask mask(extent);
  mask.values = std::move(values);
  return mask;
}

}  // namespace voxtrain::testing
