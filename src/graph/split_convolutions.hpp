// A convolution is linear. So a part convolves its own slices as if the sample ended with them,
// while the halos travel, and then adds to its edges what one plane of the filter makes of the
// halos. No input is copied to make room for them, and devices see only ordinary convolutions.
#pragma once

#include "part_program.hpp"

namespace voxtrain {

class ConvolutionSplitter {
 public:
  ConvolutionSplitter(Graph& graph, const Split& split, PartProgram& program)
      : graph_(graph), split_(split), program_(program) {}

  /// The usual convolutions of cut tensors, which reach one slice into a neighbour at most.
  [[nodiscard]] bool takes(const Convolution& op) const;

  void operator()(const ConvForward& op);
  void operator()(const ConvDataGradient& op);
  void operator()(const ConvWeightGradient& op);

 private:
  using Side = PartProgram::Side;

  template <class Conv>
  Conv own(Conv op);
  /// The sides on which an output's taps reach into a neighbour's input; or with `reversed`, a
  /// neighbour's into this part's.
  [[nodiscard]] std::vector<Side> sides_of(const Convolution& op, bool reversed) const;
  /// The 2-D convolution of single slices, with the other axes' strides and padding of `op`.
  [[nodiscard]] Convolution flattened(const Convolution& op, const Tensor& input,
                                      const Tensor& skip, const Tensor& plane,
                                      const Tensor& output) const;
  Tensor slice_like(Tensor form);
  Tensor plane_of(const Tensor& filter, Side side);
  void add_to_edge(const Tensor& slice, const Tensor& part, Side side);

  Graph& graph_;
  const Split& split_;
  PartProgram& program_;
};

}  // namespace voxtrain
