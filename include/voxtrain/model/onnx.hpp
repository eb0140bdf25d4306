#pragma once

#include <string>

#include <span>
#include "voxtrain/model/model.hpp"

namespace voxtrain {

/// The bytes of an ONNX file, in fp32. Its input `image` is batch × channel × z × y × x, of any
/// batch and of any sides that are multiples of the network's stride. Its output is `logits`, and
/// its metadata say how to prepare the one and read the other.
/// Of several models, they are the logits of their mean probabilities.
std::string onnx_bytes(std::span<const Model> models);

}  // namespace voxtrain
