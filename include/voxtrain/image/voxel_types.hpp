// The numbers that files hold, and how they become floats.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <string_view>

namespace voxtrain {

struct VoxelCoding {
  double slope = 1;
  double intercept = 0;
  bool swapped = false;
  std::size_t stride = 1;  ///< in values; more than 1 where channels are interleaved
};

struct VoxelType {
  std::string_view name;
  int nifti_code;
  std::size_t bytes;
  void (*decode)(const std::byte*, const VoxelCoding&, std::span<float>);
};

/// From "uint8" to "int64", and "float16" to "float64".
std::span<const VoxelType> voxel_types();
/// Null if there is none.
const VoxelType* voxel_type_named(std::string_view name);

template <class Value>
Value load_value(const std::byte* bytes, bool swapped) {
  std::array<std::byte, sizeof(Value)> copy{};
  std::memcpy(copy.data(), bytes, sizeof(Value));
  if (swapped) std::ranges::reverse(copy);
  return std::bit_cast<Value>(copy);
}

}  // namespace voxtrain
