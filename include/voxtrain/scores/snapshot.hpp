// Three planes through a scored case, for the report.
#pragma once

#include <array>
#include <cstdint>

#include "voxtrain/base/extent.hpp"

namespace voxtrain {

/// Axial, coronal and sagittal, as a radiologist views them, with square pixels, in one channel.
struct Snapshot {
  static constexpr int side = 192;  ///< the longest that a plane may be
  enum Layer : std::uint8_t { image, predicted, reference };
  using Pixels = std::array<std::uint8_t, std::size_t{side} * side>;

  std::int64_t case_index = 0;
  std::int32_t channel = 0;
  Extent slices{};                                     ///< that the planes are, from 0
  Extent extent{};                                     ///< of the scan; zero in older results
  std::array<std::array<std::int32_t, 2>, 3> sizes{};  ///< the rows and columns in use
  /// By plane and layer: grey levels, then which scored label or region it is, from 1.
  std::array<std::array<Pixels, 3>, 3> planes{};
};

}  // namespace voxtrain
