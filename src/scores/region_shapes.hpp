#pragma once

#include <functional>
#include "distances.hpp"
#include "voxtrain/scores/measure.hpp"

namespace voxtrain {

/// One label or region in both masks, within a box that holds it.
struct RegionShapes {
  std::int64_t label = 0;  ///< see `id_of`
  Box box;
  Flags predicted;
  Flags reference;
};

/// For each of `how`'s regions that either mask has a value of.
void for_each_region(const ValueMask& predicted, const ValueMask& reference, const Measuring& how,
                     const std::function<void(RegionShapes)>& visit);

}  // namespace voxtrain
