#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace voxtrain {

using Colour = std::array<std::uint8_t, 3>;

/// The first few can be told apart with any colour vision.
Colour colour_of(std::size_t index);
/// "#rrggbb"
std::string css_colour(std::size_t index);

}  // namespace voxtrain
