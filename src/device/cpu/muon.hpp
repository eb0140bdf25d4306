#pragma once

#include "voxtrain/graph/muon.hpp"

namespace voxtrain::cpu {

/// Steps a filter's `values` by its `velocity`. `scratch` has room for its squares.
void step_filter(const Optimiser& optimiser, float learning_rate, const muon::Segment& filter,
                 const float* velocity, float* values, float* scratch);

}  // namespace voxtrain::cpu
