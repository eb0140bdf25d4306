// The front of a graph: from the crops that the host fetched to the network's input.
#pragma once

#include "voxtrain/graph/graph.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/net/plan.hpp"

namespace voxtrain {

/// What the host uploads for a micro-batch.
struct CropInputs {
  Tensor geometries;
  Tensor intensities;
  Tensor images;    ///< an entry per sample, with room for the largest crop
  Tensor masks;     ///< likewise, if it trains; see `NetworkTask::fetched_targets`
  Tensor emphasis;  ///< the losses', if they have any
};

CropInputs declare_crops(Graph& graph, int samples, int channels, const Extent& largest_crop);

/// Appends the operations that turn `crops` into the network's input. Without `all_changes`, only
/// noise and brightness are applied.
Tensor input_from_crops(Graph& graph, Ops& ops, const CropInputs& crops, const Extent& patch,
                        bool all_changes);

using Matrix = std::array<std::array<double, 3>, 3>;
constexpr Matrix identity_matrix{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

/// Rotation, scaling and mirroring, as the map from a step in the patch to a step in the case.
struct Warp {
  Matrix matrix = identity_matrix;
  bool interpolated = false;

  /// The same, with steps `zoom` times as long.
  [[nodiscard]] Warp zoomed(double zoom) const;
};

/// For a patch that would lie at `patch` in its case, were it not warped about its centre.
SampleGeometry place_patch(const Box& patch, const Warp& warp, const Box& crop);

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
