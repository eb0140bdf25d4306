// The layers of a network, and their gradients.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "voxtrain/graph/tensor.hpp"

namespace voxtrain {

// ---- Convolution. Weights and their gradients are always fp32; a device rounds and lays them out
// as its library needs. A transposed convolution is the same three with their roles exchanged.

struct Convolution {
  Tensor input;
  Tensor weights;
  Tensor output;
  Extent stride{1, 1, 1};
  Extent padding{};
  /// A second input, if there is one, whose channels follow the first's. The two are never joined.
  Tensor skip;
  Extent dilation{1, 1, 1};
  int groups = 1;  ///< Each output channel sees only its group's share of the input's.

  /// Of the input, that one output voxel sees.
  [[nodiscard]] int span(int axis) const { return (weights.extent[axis] - 1) * dilation[axis] + 1; }
  [[nodiscard]] bool is_plain() const { return groups == 1 && voxels(dilation) == 1; }
  [[nodiscard]] bool is_depthwise() const {
    return groups > 1 && groups == input.channels && groups == output.channels;
  }
};

/// output (+)= input ∗ weights
struct ConvForward : Convolution {
  static constexpr std::string_view name = "conv forward";
  bool accumulate = false;
  /// The weights never change after the first run, so a device may keep what it makes of them.
  bool frozen = false;

  [[nodiscard]] auto reads() const {
    return std::array{input, weights, skip, accumulate ? output : Tensor()};
  }
  [[nodiscard]] auto writes() const { return std::array{output}; }
};

/// From the gradient in `output`, input (+)= the gradient with respect to the input.
struct ConvDataGradient : Convolution {
  static constexpr std::string_view name = "conv data gradient";
  bool accumulate = false;

  [[nodiscard]] auto reads() const {
    return std::array{output, weights, accumulate ? input : Tensor(), accumulate ? skip : Tensor()};
  }
  [[nodiscard]] auto writes() const { return std::array{input, skip}; }
};

/// From `input` and the gradient in `output`, weights += the gradient with respect to them.
struct ConvWeightGradient : Convolution {
  static constexpr std::string_view name = "conv weight gradient";
  static constexpr bool accumulate = true;

  [[nodiscard]] auto reads() const { return std::array{input, weights, output, skip}; }
  [[nodiscard]] auto writes() const { return std::array{weights}; }
};

/// For a library that takes one input: `op`, or one convolution for each of its two. Their weights
/// are views, whose pitch is still that of the whole filter.
template <class Conv>
std::vector<Conv> with_one_input_each(Conv op) {
  if (!op.skip.exists()) return {op};
  Conv second = op;
  second.input = op.skip;
  second.weights.offset += op.input.channels * sizeof(float);
  second.weights.channels = op.skip.channels;
  op.weights.channels = op.input.channels;
  op.skip = second.skip = {};
  if constexpr (std::is_same_v<Conv, ConvForward>) second.accumulate = true;
  return {op, second};
}

// ---- The other layers. Gradients of parameters are always added to what is there.

struct AddBias {
  static constexpr std::string_view name = "bias";
  Tensor values;
  Tensor bias;

  [[nodiscard]] auto reads() const { return std::array{values, bias}; }
  [[nodiscard]] auto writes() const { return std::array{values}; }
};

struct BiasGradient {
  static constexpr std::string_view name = "bias gradient";
  Tensor gradient;
  Tensor bias_gradient;  ///< for each channel, or one for them all

  [[nodiscard]] auto reads() const { return std::array{gradient, bias_gradient}; }
  [[nodiscard]] auto writes() const { return std::array{bias_gradient}; }
};

/// Any of its tensors but the input may be absent, which leaves that step out.
struct Norm {
  Tensor input;
  Tensor scale;
  Tensor shift;
  Tensor moments;  ///< fp32 [sample][group]{mean, 1 / deviation}, written going forward
  int groups = 1;
  float negative_slope = 1;  ///< which is no activation
  float epsilon = 1e-5F;
  /// Of each channel, in the place of `moments`: a batch norm's, which stay as they were trained.
  Tensor mean;
  Tensor variance;
};

// Each direction is two operations, which meet in a few values for each group. The parts of a
// sample merge theirs in between.

struct NormMoments : Norm {
  static constexpr std::string_view name = "norm moments";

  [[nodiscard]] auto reads() const { return std::array{input}; }
  [[nodiscard]] auto writes() const { return std::array{moments}; }
};

/// Group norm, plus the residual if there is one, then leaky ReLU.
struct NormAct : Norm {
  static constexpr std::string_view name = "norm + activation";
  Tensor output;
  Tensor residual;

  [[nodiscard]] auto reads() const {
    return std::array{input, scale, shift, moments, mean, variance, residual};
  }
  [[nodiscard]] auto writes() const { return std::array{output}; }
};

/// Takes a gradient back through the leaky ReLU after a residual sum, to both of its terms.
struct ResidualGradient {
  static constexpr std::string_view name = "residual gradient";
  Tensor output;
  Tensor gradient;  ///< the output's on entry, the sum's on return
  Tensor residual_gradient;
  float negative_slope = 1;

  [[nodiscard]] auto reads() const { return std::array{output, gradient}; }
  [[nodiscard]] auto writes() const { return std::array{gradient, residual_gradient}; }
};

struct NormGradient : Norm {
  Tensor gradient;  ///< the output's
  Tensor means;     ///< fp32 [sample][group]{of the gradient, of it times the normalised input}
};

struct NormGradientMeans : NormGradient {
  static constexpr std::string_view name = "norm gradient means";
  Tensor scale_gradient;
  Tensor shift_gradient;

  [[nodiscard]] auto reads() const {
    return std::array{input,    scale,    shift,          moments,       mean,
                      variance, gradient, scale_gradient, shift_gradient};
  }
  [[nodiscard]] auto writes() const { return std::array{means, scale_gradient, shift_gradient}; }
};

/// Makes `gradient` the input's. It has `means` only if it has `moments`.
struct NormActGradient : NormGradient {
  static constexpr std::string_view name = "norm + activation gradient";

  [[nodiscard]] auto reads() const {
    return std::array{input, scale, shift, moments, mean, variance, gradient, means};
  }
  [[nodiscard]] auto writes() const { return std::array{gradient}; }
};

struct Pooling {
  Tensor volume;
  Tensor means;         ///< one voxel
  bool is_sum = false;  ///< and not a mean. Its gradient then copies the one voxel to all.

  [[nodiscard]] std::int64_t divisor() const { return is_sum ? 1 : volume.voxels(); }
};

/// The mean of each channel over all voxels.
struct Pool : Pooling {
  static constexpr std::string_view name = "pool";

  [[nodiscard]] auto reads() const { return std::array{volume}; }
  [[nodiscard]] auto writes() const { return std::array{means}; }
};

struct PoolGradient : Pooling {
  static constexpr std::string_view name = "pool gradient";

  [[nodiscard]] auto reads() const { return std::array{means}; }
  [[nodiscard]] auto writes() const { return std::array{volume}; }
};

}  // namespace voxtrain
