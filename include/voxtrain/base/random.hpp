#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include "voxtrain/base/portable.hpp"

namespace voxtrain {

/// Counter-based random numbers. A stream is named by a path of keys, as in
/// `Random(seed).fork(step).fork(slot)`, so nothing depends on who draws it or when.
class Random {
 public:
  VOXTRAIN_PORTABLE explicit Random(std::uint64_t key) : key_(mix(key + golden_ratio)) {}

  [[nodiscard]] VOXTRAIN_PORTABLE Random fork(std::uint64_t branch) const {
    return Random(key_ ^ mix(branch));
  }

  [[nodiscard]] Random fork(std::string_view name) const {
    Random stream = *this;
    for (const char letter : name) stream = stream.fork(static_cast<unsigned char>(letter));
    return stream;
  }

  VOXTRAIN_PORTABLE std::uint64_t bits() { return mix(key_ + ++counter_ * golden_ratio); }

  /// In [0, 1).
  VOXTRAIN_PORTABLE float uniform() { return static_cast<float>(bits() >> 40U) * 0x1p-24F; }
  VOXTRAIN_PORTABLE float uniform(float low, float high) { return low + (high - low) * uniform(); }
  VOXTRAIN_PORTABLE bool chance(float probability) { return uniform() < probability; }

  /// In [0, count).
  VOXTRAIN_PORTABLE std::int64_t below(std::int64_t count) {
    return static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(count));
  }

  VOXTRAIN_PORTABLE float normal() {
    const float radius = std::sqrt(-2.0F * std::log(1.0F - uniform()));
    return radius * std::cos(6.2831853F * uniform());
  }

  /// Where this stream's permutation of [0, count) sends `index`, without building it.
  [[nodiscard]] std::int64_t shuffled(std::int64_t index, std::int64_t count) const {
    unsigned half = 1;
    while ((std::int64_t{1} << (2 * half)) < count) ++half;
    const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
    auto value = static_cast<std::uint64_t>(index);
    // A Feistel network permutes [0, 4^half); following it past the unused values keeps that.
    do {
      for (std::uint64_t round = 0; round < 6; ++round) {
        const std::uint64_t low = value & mask;
        value = (low << half) | ((value >> half) ^ (fork(round).fork(low).bits() & mask));
      }
    } while (value >= static_cast<std::uint64_t>(count));
    return static_cast<std::int64_t>(value);
  }

 private:
  static constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;

  /// SplitMix64's finaliser.
  VOXTRAIN_PORTABLE static std::uint64_t mix(std::uint64_t value) {
    value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27U)) * 0x94d049bb133111eb;
    return value ^ (value >> 31U);
  }

  std::uint64_t key_;
  std::uint64_t counter_ = 0;
};

}  // namespace voxtrain
