// One sample over several ranks. Each holds a run of its slices, down to the stages that have too
// few; those every rank works out whole.
#pragma once

#include <optional>

#include "voxtrain/graph/graph.hpp"

namespace voxtrain {

/// How samples are cut, and which part this rank has. The default leaves them whole.
struct Split {
  int parts = 1;
  int part = 0;
  int axis = 0;
  int units = 1;   ///< the slices of the smallest tensors that are cut
  int margin = 0;  ///< the slices on either side that augmentation needs of the patch

  [[nodiscard]] bool cuts(const Extent& whole) const { return parts > 1 && whole[axis] >= units; }
  /// Those of part `which`. They differ by one unit at most.
  [[nodiscard]] Slices slices_of(const Extent& whole, int which) const;
  /// This rank's part of a tensor, with `beyond` more slices on either side where there are any.
  [[nodiscard]] Box box_of(const Extent& whole, int beyond = 0) const;
  /// A tensor as this rank holds it.
  [[nodiscard]] Tensor own(Tensor whole, int beyond = 0) const;
};

/// The arithmetic of the busiest part, as a share of all that `ops` have.
double share_of_work(const Ops& ops, const Split& split);

/// The cut of a network's operations that leaves the busiest part least to do. Nothing if its input
/// has fewer slices than there are parts. It cuts the `aligned` extents at the same places, or not
/// at all: those are the patch and the outputs.
std::optional<Split> best_split(const Ops& ops, int parts, const std::vector<Extent>& aligned);

/// This rank's side of a program. Every tensor keeps its values, or its own slices of them; only
/// the gradients of parameters, and the loss, are left for the parts to add up.
Ops with_split(Graph& graph, const Ops& ops, const Split& split);

}  // namespace voxtrain
