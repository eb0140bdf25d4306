#pragma once

#include <cstddef>
#include <cstdint>

#include "voxtrain/base/extent.hpp"
#include "voxtrain/base/floats.hpp"

namespace voxtrain {

/// `record` is a byte of a struct from samples.hpp.
enum class DType : std::uint8_t { f32, bf16, f16, u8, record };

constexpr std::size_t size_of(DType type) {
  if (type == DType::f32) return 4;
  return type == DType::bf16 || type == DType::f16 ? 2 : 1;
}

/// Calls `body(T{})` with the C++ type of an activation.
template <class Body>
decltype(auto) with_activation_type(DType type, Body&& body) {
  return type == DType::bf16 ? body(Bf16{}) : body(float{});
}

/// The widest activation that kernels must handle.
constexpr int max_channels = 2048;
/// A GPU pads channels to a multiple of this: 16 bytes of bf16.
constexpr int gpu_channel_multiple = 8;

/// Consecutive slices along one axis.
struct Slices {
  int axis = 0;
  int first = 0;
  int count = 0;
};

/// Where some slices lie among a tensor's elements: in runs of `length`, that begin `step` apart.
struct Runs {
  std::int64_t start = 0;
  std::int64_t length = 1;
  std::int64_t step = 1;
  std::int64_t count = 0;

  [[nodiscard]] VOXTRAIN_PORTABLE std::int64_t elements() const { return count * length; }
  [[nodiscard]] VOXTRAIN_PORTABLE std::int64_t operator[](std::int64_t index) const {
    return start + index / length * step + index % length;
  }
};

/// Where a tensor lies in a whole, of which it may be only a part.
struct Place {
  Extent whole{};
  Extent start{};

  [[nodiscard]] VOXTRAIN_PORTABLE Extent in_whole(const Extent& at) const {
    return {start[0] + at[0], start[1] + at[1], start[2] + at[2]};
  }
  [[nodiscard]] VOXTRAIN_PORTABLE Extent in_part(const Extent& at) const {
    return {at[0] - start[0], at[1] - start[1], at[2] - start[2]};
  }
};

/// A 5-D, channels-last view of one of a graph's buffers. Weights have the same form: output
/// channels for the batch, the kernel for the extent, and input channels last.
struct Tensor {
  int buffer = -1;
  std::size_t offset = 0;  ///< in bytes
  DType type = DType::f32;
  int batch = 1;
  Extent extent{1, 1, 1};
  int channels = 1;
  int pitch = 1;  ///< Channels stored per voxel. Those past `channels` hold zero.

  [[nodiscard]] bool exists() const { return buffer >= 0; }
  [[nodiscard]] std::int64_t voxels() const { return voxtrain::voxels(extent); }
  [[nodiscard]] std::int64_t elements() const { return batch * voxels() * pitch; }
  [[nodiscard]] std::size_t bytes() const { return elements() * size_of(type); }

  [[nodiscard]] Runs runs_of(const Slices& slices) const {
    std::int64_t of_slice = pitch;
    for (int axis = slices.axis + 1; axis < 3; ++axis) of_slice *= extent[axis];
    const std::int64_t step = extent[slices.axis] * of_slice;
    return {slices.first * of_slice, slices.count * of_slice, step, elements() / step};
  }

  /// `count` elements from `first` on, as a flat array.
  [[nodiscard]] Tensor slice(std::int64_t first, int count) const {
    return {.buffer = buffer,
            .offset = offset + first * size_of(type),
            .type = type,
            .channels = count,
            .pitch = count};
  }
};

}  // namespace voxtrain
