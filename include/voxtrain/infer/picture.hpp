// Three planes through a scored case, for the report.
#pragma once

#include <array>

#include "voxtrain/infer/mask_builder.hpp"

namespace voxtrain {

/// Axial, coronal and sagittal, as a radiologist views them, with square pixels.
struct Picture {
  static constexpr int side = 192;  ///< the longest that a plane may be
  enum Layer : std::uint8_t { image, predicted, reference };
  using Pixels = std::array<std::uint8_t, std::size_t{side} * side>;

  std::int64_t case_index = 0;
  std::array<std::array<std::int32_t, 2>, 3> sizes{};  ///< the rows and columns in use
  /// By plane and layer: grey levels, then which scored label or region it is, from 1.
  std::array<std::array<Pixels, 3>, 3> planes{};
};

/// Through the slices that have the most foreground.
void draw_picture(Picture& picture, const CaseGeometry& geometry, const PreparedCase& scan,
                  const DataPlan& plan, const ValueMask& predicted, const ValueMask& reference);

}  // namespace voxtrain
