#include "colours.hpp"

#include <iomanip>

#include "voxtrain/base/text.hpp"

namespace voxtrain {

Colour colour_of(std::size_t index) {
  constexpr std::array<Colour, 7> okabe_ito{{{0, 114, 178},
                                             {230, 159, 0},
                                             {0, 158, 115},
                                             {204, 121, 167},
                                             {86, 180, 233},
                                             {213, 94, 0},
                                             {240, 228, 66}}};
  if (index < okabe_ito.size()) return okabe_ito[index];
  const auto part = [&](std::size_t stride) {
    return static_cast<std::uint8_t>(64 + index * stride % 192);
  };
  return {part(67), part(109), part(151)};
}

std::string css_colour(std::size_t index) {
  const auto [red, green, blue] = colour_of(index);
  return concat('#', std::hex, std::setw(6), std::setfill('0'), (red * 256 + green) * 256 + blue);
}

}  // namespace voxtrain
