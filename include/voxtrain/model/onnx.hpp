#pragma once

#include <string>

#include "voxtrain/model/model.hpp"

namespace voxtrain {

/// The bytes of an ONNX file, in fp32. Its input `image` is batch × channel × z × y × x, of any
/// batch and of any sides that are multiples of the network's stride. Its output is `logits`, and
/// its metadata say how to prepare the one and read the other.
std::string onnx_bytes(const Model& model);

}  // namespace voxtrain
