#pragma once

#include "voxtrain/graph/device.hpp"
#include "voxtrain/graph/mesh.hpp"

namespace voxtrain {

/// Collective. Sums `count` floats over the ranks on the device and checks the result; then
/// returns the mean seconds of `repeats` more sums.
double time_all_reduce(Device& device, const Mesh& ranks, int count, int repeats);

/// Collective. Each part of a sample passes `count` floats to the next on the device, and checks
/// those that it gets; then returns the mean seconds of `repeats` more such exchanges.
double time_exchange(Device& device, Mesh& ranks, int count, int repeats);

}  // namespace voxtrain
