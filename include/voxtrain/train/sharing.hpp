// How a divided job shares a batch, and keeps its replicas alike.
#pragma once

#include "voxtrain/cluster/team.hpp"
#include "voxtrain/net/training_graph.hpp"

namespace voxtrain {

void require_a_sample_each(Mesh& ranks, int batch);

/// Collective. The most samples at a time, up to those `chosen`, that all of this replica's parts
/// can hold.
int agree_on_micro_batch(Cluster& cluster, Device& device, const StepSpec& spec,
                         std::optional<int> chosen);

/// Collective. Names the ranks whose weights differ from the majority's.
void check_replicas(Cluster& cluster, std::uint32_t checksum, std::int64_t step);

}  // namespace voxtrain
