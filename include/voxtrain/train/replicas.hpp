#pragma once

#include "voxtrain/cluster/cluster.hpp"

namespace voxtrain {

/// Collective. Names the ranks whose weights differ from the majority's.
void check_replicas(Cluster& cluster, std::uint32_t checksum, std::int64_t step);

}  // namespace voxtrain
