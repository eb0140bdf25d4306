// A plain data gradient in fp32, for strided layers; it is also the transposed convolution.
// oneDNN's takes scratch of about the tensor's size for each thread.
#pragma once

#include "kernels.hpp"

namespace voxtrain::cpu {

/// The most voxels in a stride that it takes.
constexpr int most_places = 64;

/// Of one input. The channels on both sides must be whole panels.
Kernel direct_data_gradient(const ConvDataGradient& op);

}  // namespace voxtrain::cpu
