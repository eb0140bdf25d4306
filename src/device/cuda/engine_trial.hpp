#pragma once

#include "context.hpp"
#include "engine.hpp"

namespace voxtrain::cuda {

/// A problem with all its memory, which the trial overwrites.
struct EngineTrial {
  Context& context;
  const ConvProblem& problem;
  const Memory& memory;
  Spot* spots;  ///< room for `most_spot_parts`

  /// The fastest of `engines` whose result agrees with float64. Throws if there is none.
  [[nodiscard]] const Engine& choose(const Engines& engines) const;
};

}  // namespace voxtrain::cuda
