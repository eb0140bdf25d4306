// A model of the least time that a step can take on a GPU, from the work that its kernels do.
#pragma once

#include "voxtrain/benchmark/step.hpp"

namespace voxtrain {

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
