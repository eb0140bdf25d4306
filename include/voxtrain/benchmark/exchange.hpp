#pragma once

#include "voxtrain/graph/device.hpp"
#include "voxtrain/graph/mesh.hpp"

namespace voxtrain {

/// Collective. Each part of a sample passes `count` floats to the next on the device, and checks
/// those that it gets; then returns the mean seconds of `repeats` more such exchanges.
double time_exchange(Device& device, Mesh& ranks, int count, int repeats);

}  // namespace voxtrain
