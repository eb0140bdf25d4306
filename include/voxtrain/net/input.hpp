// The front of a graph: from the crops that the host fetched to the network's input.
#pragma once

#include "voxtrain/graph/graph.hpp"
#include "voxtrain/net/plan.hpp"

namespace voxtrain {

/// What the host uploads for a micro-batch.
struct CropInputs {
  Tensor geometries;
  Tensor tones;
  Tensor images;  ///< an entry per sample, with room for the largest crop
};

CropInputs declare_crops(Graph& graph, int samples, int channels, const Extent& largest_crop);

/// Appends the operations that turn `crops` into the network's input. Without `all_tones`, only
/// noise and brightness are applied.
Tensor input_from_crops(Graph& graph, Ops& ops, const CropInputs& crops, const Extent& patch,
                        bool all_tones);

}  // namespace voxtrain
