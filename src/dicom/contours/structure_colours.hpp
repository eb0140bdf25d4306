// The colours that structures are shown in.
#pragma once

#include <cstdint>
#include <vector>

#include "voxtrain/dicom/contours.hpp"

namespace voxtrain {

/// Its own, or else one by its place in the list. In sRGB, from 0 to 255.
std::array<double, 3> colour_of(const Outlined& structure, std::size_t which);

/// As DICOM holds it (PS3.3, C.10.7.1.1).
std::vector<std::uint16_t> as_cielab(const std::array<double, 3>& colour);

}  // namespace voxtrain
