#include <cmath>

#include "reference.hpp"

namespace voxtrain::testing {
namespace {

using Blend = std::vector<std::pair<int, double>>;

/// The inputs of an output along one axis, and their weights. Some may lie outside.
Blend blend_of(const Regridding& op, int axis, int output) {
  using enum Regridding::Rule;
  const int inputs = op.input.extent[axis];
  const double scale = op.stride[axis];
  if (op.rule == nearest) return {{static_cast<int>(output / scale), 1}};
  if (op.upsamples()) {
    const double place = op.rule == linear
                             ? std::clamp((output + 0.5) / scale - 0.5, 0.0, inputs - 1.0)
                             : output * (inputs - 1.0) / std::max(inputs * scale - 1, 1.0);
    const auto below = static_cast<int>(place);
    return {{below, below + 1 - place}, {below + 1, place - below}};
  }
  const int margin = op.rule == mean ? op.padding[axis] : 0;
  Blend blend;
  for (int tap = 0; tap < op.kernel[axis]; ++tap) {
    const int input = output * op.stride[axis] + tap - op.padding[axis];
    if (input >= -margin && input < inputs + margin) blend.emplace_back(input, 0);
  }
  for (auto& [input, weight] : blend) weight = 1 / static_cast<double>(blend.size());
  return blend;
}

/// Calls `visit(input, weight)` for the inputs of an output.
template <class Visit>
void for_each_source(const Regridding& op, const Extent& at, const Visit& visit) {
  for (const auto& [z, by_z] : blend_of(op, 0, at[0])) {
    for (const auto& [y, by_y] : blend_of(op, 1, at[1])) {
      for (const auto& [x, by_x] : blend_of(op, 2, at[2])) {
        if (contains(op.input.extent, {z, y, x})) visit(Extent{z, y, x}, by_z * by_y * by_x);
      }
    }
  }
}

Extent under_tap(const Window& op, Extent at, std::int64_t tap) {
  for (int axis = 0; axis < 3; ++axis)
    at[axis] = at[axis] * op.stride[axis] + position_of(tap, op.kernel)[axis] - op.padding[axis];
  return at;
}

/// Sums in float64, and then rounds once.
template <class Scatter>
void scatter_gradient(Reference& memory, const Window& op, const Scatter& scatter) {
  memory.fill(op.input, [](auto...) { return 0.0; });
  for_each_element(op.output, scatter);
  memory.fill(op.input, [&](int sample, const Extent& at, int channel) {
    return memory.at(op.input, sample, at, channel);
  });
}

}  // namespace

void apply(Reference& memory, const Regrid& op) {
  memory.fill(op.output, [&](int sample, const Extent& at, int channel) {
    double sum = 0;
    for_each_source(op, at, [&](const Extent& source, double weight) {
      sum += weight * memory.at(op.input, sample, source, channel);
    });
    return sum;
  });
}

void apply(Reference& memory, const RegridGradient& op) {
  scatter_gradient(memory, op, [&](int sample, const Extent& at, int channel) {
    for_each_source(op, at, [&](const Extent& source, double weight) {
      memory.at(op.input, sample, source, channel) +=
          weight * memory.at(op.output, sample, at, channel);
    });
  });
}

void apply(Reference& memory, const MaxPool& op) {
  const auto value_at = [&](int sample, const Extent& at, int channel, double tap) {
    const Extent source = under_tap(op, at, std::llround(tap));
    return contains(op.input.extent, source) ? memory.at(op.input, sample, source, channel)
                                             : -HUGE_VAL;
  };
  memory.fill(op.winners, [&](int sample, const Extent& at, int channel) {
    int winner = 0;
    for (int tap = 1; tap < voxels(op.kernel); ++tap) {
      if (value_at(sample, at, channel, tap) > value_at(sample, at, channel, winner)) winner = tap;
    }
    return static_cast<double>(winner);
  });
  memory.fill(op.output, [&](int sample, const Extent& at, int channel) {
    return value_at(sample, at, channel, memory.at(op.winners, sample, at, channel));
  });
}

void apply(Reference& memory, const MaxPoolGradient& op) {
  scatter_gradient(memory, op, [&](int sample, const Extent& at, int channel) {
    const Extent winner =
        under_tap(op, at, std::llround(memory.at(op.winners, sample, at, channel)));
    memory.at(op.input, sample, winner, channel) += memory.at(op.output, sample, at, channel);
  });
}

}  // namespace voxtrain::testing
