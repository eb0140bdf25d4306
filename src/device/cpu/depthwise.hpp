// Convolutions in which each channel has a filter of its own. oneDNN has only a reference kernel
// for most of the 3-D ones.
#pragma once

#include "kernels.hpp"

namespace voxtrain::cpu {

// The channels must be whole panels.

Kernel depthwise_kernel(const ConvForward& op);
Kernel depthwise_kernel(const ConvDataGradient& op);
Kernel depthwise_kernel(const ConvWeightGradient& op);

}  // namespace voxtrain::cpu
