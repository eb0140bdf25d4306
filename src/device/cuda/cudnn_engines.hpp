#pragma once

#include "context.hpp"
#include "engine.hpp"

namespace voxtrain::cuda {

/// cuDNN's plans for the problem, and its few likeliest for each view of it. There is at least one,
/// and only the `remembered` one if that is still to be had.
Engines cudnn_engines(const Context& context, cudnnHandle_t handle, const ConvProblem& problem,
                      const std::string& remembered);

}  // namespace voxtrain::cuda
