#pragma once

#include <map>

#include "voxtrain/graph/graph.hpp"

namespace voxtrain {

/// For a buffer, the tensor that holds its gradient.
using Gradients = std::map<int, Tensor>;

/// The operations that take gradients back through `forward`. On entry, `gradients` has the flat
/// array for the parameters' buffer and any gradient that comes from outside; on return it has
/// the activations' too. The `constants`, and what follows from them alone, are given none.
Ops differentiate(Graph& graph, const Ops& forward, Gradients& gradients,
                  const std::vector<Tensor>& constants = {});

/// `backward`, with an all-reduce after each operation that completes `bucket_bytes` at the end of
/// `flat`, and one last for the rest. The `owned` runs of `flat` are summed only for their owners.
Ops with_all_reduces(const Ops& backward, const Tensor& flat, std::size_t bucket_bytes,
                     std::span<const Share> owned = {});

}  // namespace voxtrain
