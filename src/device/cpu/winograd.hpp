// Convolution by Winograd's method along every axis, with as few as an eighth of the
// multiplications. The arithmetic is fp32, whatever the activations' type.
#pragma once

#include "kernels.hpp"

namespace voxtrain::cpu::winograd {

/// About how many times quicker it is than direct convolution in fp32; 0 if it cannot do `op`.
double speed_up(const Convolution& op);

Kernel make_kernel(const ConvForward& op);
/// At stride 1 only.
Kernel make_kernel(const ConvDataGradient& op);
Kernel make_kernel(const ConvWeightGradient& op);

}  // namespace voxtrain::cpu::winograd
