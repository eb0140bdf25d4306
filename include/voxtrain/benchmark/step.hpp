#pragma once

#include <string>
#include <vector>

#include "voxtrain/graph/profile.hpp"
#include "voxtrain/net/training_graph.hpp"

namespace voxtrain {

/// Times forward, loss, backward and update on a random resident batch, of which this rank takes
/// `samples`. Two more steps warm up, and one is profiled.
StepTiming time_step(Device& device, const StepSpec& spec, int samples, int steps);

}  // namespace voxtrain
