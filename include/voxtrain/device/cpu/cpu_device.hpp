#pragma once

#include <memory>

#include "voxtrain/graph/device.hpp"
#include "voxtrain/graph/mesh.hpp"

namespace voxtrain {

struct CpuOptions {
  int threads = 1;
  /// The ranks on this node, which share its memory.
  int node_ranks = 1;
};

/// oneDNN for convolutions, and our own kernels for the rest.
std::unique_ptr<Device> make_cpu_device(const CpuOptions& options, Mesh& ranks);

std::string onednn_version();

}  // namespace voxtrain
