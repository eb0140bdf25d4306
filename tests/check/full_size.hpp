// Convolutions too large for the reference, held to float64 at some of their elements.
#pragma once

#include <map>

#include "voxtrain/net/training_graph.hpp"

namespace voxtrain::testing {

/// The distinct ones of a step, by a description.
std::map<std::string, Op> convolutions_of(const StepSpec& spec, const DeviceTraits& device);

/// Runs one of those alone on random operands. Throws if an element is wrong.
void check_at_spots(Device& device, const Op& convolution);

}  // namespace voxtrain::testing
