#pragma once

#include "kernels.hpp"

namespace voxtrain::cpu {

/// Without bf16 instructions, bf16 activations are widened on their way in and rounded on their way
/// out.
bool multiplies_bf16(const Convolution& op);

Kernel onednn_kernel(const ConvForward& op);
Kernel onednn_kernel(const ConvDataGradient& op);
Kernel onednn_kernel(const ConvWeightGradient& op);

}  // namespace voxtrain::cpu
