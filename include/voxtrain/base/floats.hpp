// The two 16-bit formats, as storage: arithmetic is in float. The conversions have no branches that
// stop a loop from vectorising, and no step that depends on denormal arithmetic.
#pragma once

#include <cstdint>
#include <cstring>

#include "voxtrain/base/portable.hpp"

namespace voxtrain {

/// std::bit_cast, which device code lacks.
template <class To, class From>
VOXTRAIN_PORTABLE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

/// Activations and their gradients.
struct Bf16 {
  std::uint16_t bits;
};

/// Stored images: IEEE binary16.
struct Half {
  std::uint16_t bits;
};

constexpr double largest_half = 65504;

VOXTRAIN_PORTABLE float widen(float value) { return value; }

VOXTRAIN_PORTABLE float widen(Bf16 value) {
  return same_bits<float>(std::uint32_t{value.bits} << 16U);
}

/// Finite values only, which are all that `narrow<Half>` makes.
VOXTRAIN_PORTABLE float widen(Half value) {
  const std::uint32_t magnitude = value.bits & 0x7fffU;
  const float normal = same_bits<float>((magnitude << 13U) + (112U << 23U));
  const float tiny = static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F;
  const std::uint32_t sign = (value.bits & 0x8000U) << 16U;
  return same_bits<float>(same_bits<std::uint32_t>(magnitude < 0x400U ? tiny : normal) | sign);
}

/// Rounds to the nearest value, ties to even.
template <class Narrow>
VOXTRAIN_PORTABLE Narrow narrow(float value);

template <>
VOXTRAIN_PORTABLE float narrow<float>(float value) {
  return value;
}

template <>
VOXTRAIN_PORTABLE Bf16 narrow<Bf16>(float value) {
  const auto bits = same_bits<std::uint32_t>(value);
  const std::uint32_t rounded = (bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U;
  const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
  return {static_cast<std::uint16_t>(is_nan ? 0x7fc0U : rounded)};
}

/// Saturates at ±65504, so that an outlier cannot put an infinity in a store.
template <>
VOXTRAIN_PORTABLE Half narrow<Half>(float value) {
  const auto bits = same_bits<std::uint32_t>(value);
  constexpr std::uint32_t largest = 0x477fe000U;
  const std::uint32_t magnitude = (bits & 0x7fffffffU) < largest ? bits & 0x7fffffffU : largest;
  const std::uint32_t normal =
      (magnitude - (112U << 23U) + 0xfffU + ((magnitude >> 13U) & 1U)) >> 13U;
  // Beside 0.5, a float's last place is 2^-24: the addition does the rounding.
  const std::uint32_t tiny =
      same_bits<std::uint32_t>(same_bits<float>(magnitude) + 0.5F) - 0x3f000000U;
  const std::uint32_t sign = (bits >> 16U) & 0x8000U;
  return {static_cast<std::uint16_t>(sign | (magnitude < (113U << 23U) ? tiny : normal))};
}

}  // namespace voxtrain
