#include "voxtrain/image/voxel_types.hpp"

#include <cstdint>
#include <limits>

#include "voxtrain/base/floats.hpp"

namespace voxtrain {
namespace {

double value_of(auto stored) { return static_cast<double>(stored); }

double value_of(Half stored) {
  constexpr unsigned exponent = 0x7c00;
  return (stored.bits & exponent) == exponent ? std::numeric_limits<double>::quiet_NaN()
                                              : widen(stored);
}

template <class Stored>
void decode(const std::byte* bytes, const VoxelCoding& coding, std::span<float> values) {
  const auto decode_all = [&, slope = coding.slope, intercept = coding.intercept](
                              bool swapped, std::size_t stride) {
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(
          value_of(load_value<Stored>(bytes + i * stride * sizeof(Stored), swapped)) * slope +
          intercept);
  };
  // Two copies of the loop, so that the usual one is vectorised.
  coding.swapped || coding.stride != 1 ? decode_all(coding.swapped, coding.stride)
                                       : decode_all(false, 1);
}

template <class Stored>
constexpr VoxelType type(std::string_view name, int nifti_code) {
  return {name, nifti_code, sizeof(Stored), decode<Stored>};
}

constexpr int not_in_nifti = 1 << 16;
constexpr std::array types{type<std::uint8_t>("uint8", 2),      type<std::int8_t>("int8", 256),
                           type<std::uint16_t>("uint16", 512),  type<std::int16_t>("int16", 4),
                           type<std::uint32_t>("uint32", 768),  type<std::int32_t>("int32", 8),
                           type<std::uint64_t>("uint64", 1280), type<std::int64_t>("int64", 1024),
                           type<Half>("float16", not_in_nifti), type<float>("float32", 16),
                           type<double>("float64", 64)};

}  // namespace

std::span<const VoxelType> voxel_types() { return types; }

const VoxelType* voxel_type_named(std::string_view name) {
  const auto* found = std::ranges::find(types, name, &VoxelType::name);
  return found == types.end() ? nullptr : found;
}

}  // namespace voxtrain
