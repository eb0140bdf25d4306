// Winograd's F(4×4, 3×3) across each slice, and a plain sum along z: a quarter of the direct
// method's multiplications. The arithmetic is fp32, whatever the activations' type.
#pragma once

#include "kernels.hpp"

namespace voxtrain::cpu::winograd {

/// Whether it can do `op`, and is the quicker way to do it in fp32.
bool suits(const Convolution& op);

Kernel make_kernel(const ConvForward& op);
Kernel make_kernel(const ConvDataGradient& op);
Kernel make_kernel(const ConvWeightGradient& op);

}  // namespace voxtrain::cpu::winograd
