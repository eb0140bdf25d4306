// Functions of <cmath>, for the ranges that the kernels need, in forms that vectorise.
#pragma once

#include <cmath>
#include <numbers>

#include "voxtrain/base/floats.hpp"

namespace voxtrain {

/// e^x for x ≤ 0, to two parts in ten million. NaN stays NaN.
VOXTRAIN_PORTABLE float exp_of_negative(float x) {
  x = x < -80.0F ? -80.0F : x;
  constexpr float rounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
  const float shifted = x * std::numbers::log2e_v<float> + rounder;
  const float twos = shifted - rounder;
  // NOLINTNEXTLINE(modernize-use-std-numbers)
  const float rest = (x - twos * 0.693359375F) + twos * 2.12194440e-4F;  // ln 2, in two parts
  float series = 1;
  VOXTRAIN_UNROLL
  for (int term = 7; term > 0; --term) series = 1 + series * rest * (1 / static_cast<float>(term));
  return series * same_bits<float>((same_bits<std::uint32_t>(shifted) + 127U) << 23U);
}

VOXTRAIN_PORTABLE float logistic(float x) {
  const float power = exp_of_negative(-std::abs(x));
  return (x < 0 ? power : 1) / (1 + power);
}

/// The standard normal distribution at some value.
struct Gaussian {
  float below;  ///< to one part in ten million, by Abramowitz and Stegun's formula 26.2.17
  float density;
};

VOXTRAIN_PORTABLE Gaussian gaussian_at(float x) {
  constexpr float peak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
  const float density = peak * exp_of_negative(-0.5F * x * x);
  const float t = 1 / (1 + 0.2316419F * std::abs(x));
  const float tail =
      density * t *
      (0.31938153F +
       t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F))));
  return {x < 0 ? tail : 1 - tail, density};
}

/// For x in [0, 1]. Zero gives about -88.
inline float log_of_fraction(float x) {
  // x = 2^twos × m with m within √2 of 1, where the series of 2 artanh converges quickly.
  const std::int32_t twos =
      (same_bits<std::int32_t>(x) - same_bits<std::int32_t>(std::numbers::sqrt2_v<float> / 2)) >>
      23;
  const auto m = same_bits<float>(same_bits<std::int32_t>(x) - twos * (1 << 23));
  const float t = (m - 1) / (m + 1);
  float series = 0;
  VOXTRAIN_UNROLL
  for (int power = 9; power > 0; power -= 2)
    series = series * t * t + 2 / static_cast<float>(power);
  return series * t + static_cast<float>(twos) * std::numbers::ln2_v<float>;
}

inline float power_of_fraction(float base, float exponent) {
  return exp_of_negative(exponent * log_of_fraction(base));
}

}  // namespace voxtrain
