// A plain weight gradient in fp32, for the layers that Winograd's method does not suit. oneDNN's
// AVX2 kernels do the strided and transposed ones at half the speed of their forward pass, or less.
#pragma once

#include "kernels.hpp"

namespace voxtrain::cpu {

/// Of one input.
Kernel direct_weight_gradient(const ConvWeightGradient& op);

}  // namespace voxtrain::cpu
