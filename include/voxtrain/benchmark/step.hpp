#pragma once

#include "voxtrain/graph/profile.hpp"
#include "voxtrain/net/training_graph.hpp"

namespace voxtrain {

/// Times forward, loss, backward and update on a random resident batch, of which this rank takes
/// `samples`. Two more steps warm up, and one is profiled.
StepTiming time_step(Device& device, const StepSpec& spec, int samples, int steps);

// ---- A model of the least time that a step can take on a GPU, from the work that its kernels do.

struct PeakRates {
  double bytes_per_second = 0;
  double flops = 0;
};

/// What the CUDA kernels of a step's operation read and write, if nothing stays in cache.
double gpu_traffic(const Op& op);

/// Each operation takes as long as its traffic or its arithmetic, whichever is longer. The costs'
/// bytes are that traffic.
StepTiming gpu_floor(const StepSpec& spec, const PeakRates& peak);

/// What a rank sends of gradients and weights in a step, on average, if the ranks form a ring.
double sent_bytes(const StepSpec& spec);

}  // namespace voxtrain
