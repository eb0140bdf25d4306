// Which voxels of two grids meet, and with what weight, shared by every device's kernels.
#pragma once

#include <cmath>
#include <limits>
#include "voxtrain/graph/ops/layers.hpp"
#include "voxtrain/graph/ops/regridding.hpp"

namespace voxtrain {

/// [first, end) along one axis.
struct Interval {
  int first;
  int end;

  [[nodiscard]] VOXTRAIN_PORTABLE Interval within(int length) const {
    return {first > 0 ? first : 0, end < length ? end : length};
  }
};

/// One axis of a `Window`.
struct AxisMap {
  using Rule = Regridding::Rule;

  AxisMap(const Window& op, int axis, Rule its_rule)
      : rule(its_rule),
        inputs(op.input.extent[axis]),
        outputs(op.output.extent[axis]),
        kernel(op.kernel[axis]),
        stride(op.stride[axis]),
        padding(op.padding[axis]) {}

  [[nodiscard]] VOXTRAIN_PORTABLE int window_start(int output) const {
    return output * stride - padding;
  }

  [[nodiscard]] VOXTRAIN_PORTABLE Interval sources(int output) const {
    if (rule < Rule::nearest)
      return Interval{window_start(output), window_start(output) + kernel}.within(inputs);
    if (rule == Rule::nearest) return {output / stride, output / stride + 1};
    const auto below = static_cast<int>(place_of(output));
    return Interval{below, below + 2}.within(inputs);
  }

  /// The outputs that have `input` among their sources, and perhaps some that give it no weight.
  [[nodiscard]] VOXTRAIN_PORTABLE Interval targets(int input) const {
    if (rule < Rule::nearest) {
      const int last = input + padding;
      if (last < 0) return {0, 0};
      return Interval{last < kernel ? 0 : (last - kernel) / stride + 1, last / stride + 1}.within(
          outputs);
    }
    int spill = rule == Rule::linear ? stride / 2 : 0;
    if (rule == Rule::linear_between_corners) spill = 2 * stride;
    return Interval{input * stride - spill, (input + 1) * stride + spill}.within(outputs);
  }

  [[nodiscard]] VOXTRAIN_PORTABLE float weight(int output, int input) const {
    if (rule == Rule::shift || rule == Rule::nearest) return 1;
    if (rule > Rule::nearest) {
      const float distance = std::abs(place_of(output) - static_cast<float>(input));
      return distance < 1 ? 1 - distance : 0;
    }
    Interval counted = sources(output);
    if (rule == Rule::mean)
      counted = Interval{output * stride, output * stride + kernel}.within(inputs + 2 * padding);
    return 1 / static_cast<float>(counted.end - counted.first);
  }

  /// Of an upsampled output, among the inputs.
  [[nodiscard]] VOXTRAIN_PORTABLE float place_of(int output) const {
    if (rule == Rule::linear_between_corners)
      return outputs > 1
                 ? static_cast<float>(output * (inputs - 1)) / static_cast<float>(outputs - 1)
                 : 0;
    const float place = (static_cast<float>(output) + 0.5F) / static_cast<float>(stride) - 0.5F;
    const auto last = static_cast<float>(inputs - 1);
    if (place < 0) return 0;
    return place < last ? place : last;
  }

  Rule rule;
  int inputs;
  int outputs;
  int kernel;
  int stride;
  int padding;
};

/// All three, for a kernel that fills the output or, going `backward`, the input.
struct GridMap {
  GridMap(const Window& op, bool is_backward, AxisMap::Rule rule = AxisMap::Rule::shift)
      : axes{{{op, 0, rule}, {op, 1, rule}, {op, 2, rule}}}, backward(is_backward) {}

  /// On the other grid.
  [[nodiscard]] VOXTRAIN_PORTABLE Interval met(int axis, int own) const {
    return backward ? axes[axis].targets(own) : axes[axis].sources(own);
  }

  [[nodiscard]] VOXTRAIN_PORTABLE float weight(int axis, int own, int other) const {
    return backward ? axes[axis].weight(other, own) : axes[axis].weight(own, other);
  }

  /// Calls `visit(position)` for the voxels of the other grid that `own` meets, in memory order.
  template <class Visit>
  VOXTRAIN_PORTABLE void for_each_met(const Extent& own, const Visit& visit) const {
    const Interval slices = met(0, own[0]);
    const Interval rows = met(1, own[1]);
    const Interval columns = met(2, own[2]);
    for (int z = slices.first; z < slices.end; ++z) {
      for (int y = rows.first; y < rows.end; ++y) {
        for (int x = columns.first; x < columns.end; ++x) visit(Extent{z, y, x});
      }
    }
  }

  /// The place of an input in an output's window, as `MaxPooling::winners` has it.
  [[nodiscard]] VOXTRAIN_PORTABLE float tap(const Extent& output, const Extent& input) const {
    return static_cast<float>(offset_of(
        {input[0] - axes[0].window_start(output[0]), input[1] - axes[1].window_start(output[1]),
         input[2] - axes[2].window_start(output[2])},
        {axes[0].kernel, axes[1].kernel, axes[2].kernel}));
  }

  std::array<AxisMap, 3> axes;
  bool backward;
};

/// Which voxels a convolution's taps join, for a kernel that fills the output or, going `backward`,
/// the input.
struct TapMap {
  static constexpr int none = std::numeric_limits<int>::min();

  TapMap(const Convolution& op, bool is_backward)
      : kernel(op.weights.extent),
        stride(op.stride),
        padding(op.padding),
        dilation(op.dilation),
        backward(is_backward) {}

  /// On the other grid, and perhaps outside it; `none` if the tap falls between its voxels.
  [[nodiscard]] VOXTRAIN_PORTABLE int met(int axis, int own, int tap) const {
    const int shift = tap * dilation[axis] - padding[axis];
    if (!backward) return own * stride[axis] + shift;
    return (own - shift) % stride[axis] == 0 ? (own - shift) / stride[axis] : none;
  }

  [[nodiscard]] VOXTRAIN_PORTABLE Extent met(const Extent& own, const Extent& tap) const {
    return {met(0, own[0], tap[0]), met(1, own[1], tap[1]), met(2, own[2], tap[2])};
  }

  Extent kernel;
  Extent stride;
  Extent padding;
  Extent dilation;
  bool backward;
};

/// A NaN wins too, so that it is not lost.
VOXTRAIN_PORTABLE bool beats(float value, float best) { return value > best || std::isnan(value); }

}  // namespace voxtrain
