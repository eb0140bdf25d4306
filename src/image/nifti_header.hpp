#pragma once

#include <bit>
#include <cstring>
#include <span>

#include "voxtrain/image/nifti.hpp"

namespace voxtrain {

struct NiftiHeader {
  static constexpr std::size_t version_1_bytes = 348;
  static constexpr std::size_t version_2_bytes = 540;

  NiftiSpace space;
  int channels = 1;
  int datatype = 0;
  std::int64_t data_offset = 0;
  double slope = 1;
  double intercept = 0;
  bool swapped = false;
  std::string description;
};

/// `bytes` are a file's first 540, or all of a shorter one.
NiftiHeader parse_nifti_header(std::span<const std::byte> bytes, const Path& file);

/// A NIfTI-1 header, padded to where the voxels start.
Bytes encode_nifti_header(const NiftiHeader& header, int bits_per_voxel);

template <class Value>
Value load_value(const std::byte* bytes, bool swapped) {
  std::array<std::byte, sizeof(Value)> copy{};
  std::memcpy(copy.data(), bytes, sizeof(Value));
  if (swapped) std::ranges::reverse(copy);
  return std::bit_cast<Value>(copy);
}

}  // namespace voxtrain
