// A convolution in cuDNN's terms, computed on the host.
#pragma once

#include <array>
#include <cstdint>

#include "voxtrain/base/extent.hpp"
#include "voxtrain/base/floats.hpp"

namespace voxtrain::harness {

/// Cut to TF32's ten bits, which is the worst that a tensor core does.
inline float as_tf32(float value) {
  return same_bits<float>(same_bits<std::uint32_t>(value) & ~0x1fffU);
}

struct HostTensor {
  bool is_bf16 = false;
  std::array<std::int64_t, 5> dims{};  ///< N, C, D, H, W
  std::array<std::int64_t, 5> strides{};
  std::size_t alignment = 1;
  void* data = nullptr;

  [[nodiscard]] Extent extent() const {
    return {static_cast<int>(dims[2]), static_cast<int>(dims[3]), static_cast<int>(dims[4])};
  }
  [[nodiscard]] std::int64_t elements() const { return dims[0] * dims[1] * voxels(extent()); }
  [[nodiscard]] std::size_t bytes() const { return elements() * (is_bf16 ? 2 : 4); }
  [[nodiscard]] bool is_packed_channels_last() const;
};

struct HostConvolution {
  std::array<HostTensor, 3> tensors;  ///< input, filter, output
  std::size_t result = 2;             ///< which of them is computed from the others
  Extent padding{};
  Extent stride{};
  Extent dilation{};
  float alpha = 1;
  float beta = 0;
  bool stops_short = false;
  bool uses_tf32 = false;

  void run() const;
};

}  // namespace voxtrain::harness
