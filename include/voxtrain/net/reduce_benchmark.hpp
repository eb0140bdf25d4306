#pragma once

#include "voxtrain/graph/collectives.hpp"
#include "voxtrain/graph/device.hpp"

namespace voxtrain {

/// Collective. Sums `count` floats over the ranks on the device and checks the result; then
/// returns the mean seconds of `repeats` more sums.
double time_all_reduce(Device& device, const Collectives& ranks, int count, int repeats);

}  // namespace voxtrain
