// One translation of the network serves the ONNX file and the bundle's PyTorch module.
#pragma once

#include <onnx/onnx_pb.h>

#include <span>

#include "voxtrain/model/model.hpp"

namespace voxtrain {

/// Its nodes and constants, from `image` to `logits`, both in the order z, y, x.
onnx::GraphProto onnx_graph(std::span<const Model> models);

/// The first model's, with the specks and thresholds of all.
DataPlan joint_plan(std::span<const Model> models);

/// The graph's constants by name, as a file that `torch.load` reads with `weights_only`.
std::string state_dict_bytes(const onnx::GraphProto& graph);

}  // namespace voxtrain
