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
  Tensor masks;   ///< likewise, if it trains; a classifier's entries are its samples' classes
};

CropInputs declare_crops(Graph& graph, int samples, int channels, const Extent& largest_crop);

/// Appends the operations that turn `crops` into the network's input. Without `all_tones`, only
/// noise and brightness are applied.
Tensor input_from_crops(Graph& graph, Ops& ops, const CropInputs& crops, const Extent& patch,
                        bool all_tones);

/// A classifier sees all of a scan, so it steps this many voxels at a time over one that is larger
/// than its patch.
double zoom_to_fit(const Extent& scan, const Extent& patch);

/// The front of a training step.
struct AugmentedBatch {
  AugmentedBatch(Graph& graph, const NetworkPlan& plan, int samples, const Extent& largest_crop);

  CropInputs crops;
  Ops ops;
  Tensor input;
  Tensor labels;
};

}  // namespace voxtrain
