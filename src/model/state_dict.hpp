#pragma once

#include <onnx/onnx_pb.h>

#include <string>

namespace voxtrain {

/// The graph's constants by name, as a file that `torch.load` reads with `weights_only`.
std::string state_dict_bytes(const onnx::GraphProto& graph);

}  // namespace voxtrain
