#pragma once

#include "voxtrain/image/volume.hpp"

namespace voxtrain {

/// The row and the column of the pixel whose top left corner it is.
using PixelCorner = std::array<int, 2>;

/// Closed paths along the pixels' edges, around exactly those of one slice that are not zero. A
/// hole is joined to the path around it by a slit, so no path lies inside another, and readers that
/// unite them agree with those that take the odd ones.
std::vector<std::vector<PixelCorner>> outlines_of(const Volume<std::uint8_t>& slice);

}  // namespace voxtrain
