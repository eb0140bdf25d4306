#pragma once

#include <vector>

#include "voxtrain/base/floats.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain {

/// Of a volume at the spacing `from`, in voxels of `to`, which are no smaller.
Extent coarser_extent(const Extent& extent, const Spacing& from, const Spacing& to);

/// From a grid to one of fewer voxels over the same space. Each coarse voxel weighs the fine ones
/// by how much of them it covers, so nothing is aliased.
class Coarsening {
 public:
  Coarsening(const Extent& fine, const Extent& coarse);

  /// The fine voxels under a box of coarse ones.
  [[nodiscard]] Box under(const Box& box) const;
  // These take what lies `under(box)`, and fill in `box`.
  void average(const Half* fine, std::size_t channels, const Box& box, Half* coarse) const;
  /// The label that covers the most, or the higher of two that tie. It is ignored only if all is,
  /// so that scribbles survive.
  void vote(const Label* fine, const Box& box, Label* coarse) const;

 private:
  struct Cover {
    int first = 0;
    std::vector<float> shares;  ///< of the fine voxels from `first` on
  };

  /// Calls `visit(fine voxel, share)` for those under coarse voxel `index`, counted from `origin`.
  template <class Visit>
  void for_each_under(int axis, int index, const Extent& origin, const Visit& visit) const;

  std::array<std::vector<Cover>, 3> covers_;
};

}  // namespace voxtrain
