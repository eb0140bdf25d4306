#pragma once

#include "voxtrain/graph/parameters.hpp"
#include "voxtrain/net/input.hpp"

namespace voxtrain {

/// One sliding window as data: from its crop to its share of the canvas.
struct PredictionGraph {
  /// The canvas has room for slices of `rows` × `columns` voxels, or any of no greater area.
  PredictionGraph(const NetworkPlan& plan, ActivationFormat format, int rows, int columns);

  Graph graph;
  Parameters parameters;
  CropInputs crop;
  Tensor placement;
  Tensor canvas;
  ProgramId window = 0;
};

}  // namespace voxtrain
