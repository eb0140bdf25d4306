// A tensor core's tile is 64 channels wide or more, so a narrow layer leaves much of it empty. With
// channels last, [W][C] is the same memory as [W / f][f C]. A view gives cuDNN that wider problem,
// with the true filter shifted about among zeros.
#pragma once

#include <vector>

#include "conv_problem.hpp"
#include "kernels.hpp"

namespace voxtrain::cuda {

struct View {
  std::string name = "plain";
  ConvProblem seen;  ///< by cuDNN
  /// None if the filter is only rounded and padded.
  std::optional<FilterView> filter;
  /// If so, `seen.input` is a copy of the input with only this many channels a voxel.
  std::optional<int> unpadded_pitch;
  /// If so, `seen.output` is a copy of the result with the voxels of a stride as its channels, and
  /// this many voxels too many at its start.
  std::optional<Extent> shuffled_margin;

  /// A data gradient is seen as a forward convolution, from the output to the input.
  [[nodiscard]] bool is_turned() const { return filter && filter->is_turned; }
};

/// The problem as it stands, and then the views of it that might be quicker.
std::vector<View> views_of(const ConvProblem& problem);

}  // namespace voxtrain::cuda
