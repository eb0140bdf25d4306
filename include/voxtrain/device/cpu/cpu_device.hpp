#pragma once

#include <memory>

#include "voxtrain/graph/collectives.hpp"
#include "voxtrain/graph/device.hpp"

namespace voxtrain {

struct CpuOptions {
  int threads = 1;
  /// The ranks on this node, which share its memory.
  int node_ranks = 1;
};

/// oneDNN for convolutions, and our own kernels for the rest.
std::unique_ptr<Device> make_cpu_device(const CpuOptions& options, Collectives& ranks);

std::string onednn_version();

}  // namespace voxtrain
