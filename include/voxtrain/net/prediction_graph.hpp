#pragma once

#include "voxtrain/graph/parameters.hpp"
#include "voxtrain/graph/split.hpp"
#include "voxtrain/net/input.hpp"

namespace voxtrain {

/// One sliding window as data: from its crop to its share of the canvas.
struct PredictionGraph {
  /// The canvas has room for slices of `area` voxels. A classifier's is a single voxel.
  /// `frozen` trades memory for time; see `ConvForward`. Every part is given the whole crop, and
  /// only the first fills its canvas.
  PredictionGraph(const NetworkPlan& plan, ActivationFormat format, const Extent& largest_crop,
                  int area, bool frozen = false, const Split& split = {});

  Graph graph;
  Parameters parameters;
  CropInputs crop;
  Tensor placement;
  Tensor canvas;
  ProgramId window = 0;
};

}  // namespace voxtrain
