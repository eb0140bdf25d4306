#pragma once

#include "context.hpp"
#include "engines.hpp"

namespace voxtrain::cuda {

/// One call to cuDNN, with all its memory, which the trial overwrites.
struct EngineTrial {
  Context& context;
  cudnnHandle_t handle;
  const Descriptor& operands;
  Probe probe;
  Spot* spots;  ///< room for `most_spot_parts`

  /// The fastest of `engines` whose result agrees with float64. Throws if there is none.
  [[nodiscard]] const Engine& choose(const std::vector<Engine>& engines,
                                     const std::string& description) const;
};

}  // namespace voxtrain::cuda
