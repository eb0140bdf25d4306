#include <numbers>

#include "writing.hpp"

namespace voxtrain::dicom {

std::array<double, 3> colour_of(const Outlined& structure, std::size_t which) {
  std::array<double, 3> colour{};
  if (structure.tags.colour) {
    std::ranges::copy(*structure.tags.colour, colour.begin());
    return colour;
  }
  // Hues a golden turn apart, so that neighbours in the list differ.
  const double hue = static_cast<double>(which) / std::numbers::phi;
  for (int i = 0; i < 3; ++i)
    colour[i] = std::round(150 + 105 * std::cos(2 * std::numbers::pi * (hue - i / 3.0)));
  return colour;
}

std::vector<std::uint16_t> as_cielab(const std::array<double, 3>& colour) {
  Point linear{};
  std::ranges::transform(colour, linear.begin(), [](double value) {
    value /= 255;
    return value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
  });
  // Against sRGB's own white, which is how the libraries that read a SEG turn it back.
  const auto response = [&](const Point& weights) {
    const double share = dot(weights, linear) / dot(weights, {1, 1, 1});
    return share > 216.0 / 24389 ? std::cbrt(share) : (24389.0 / 27 * share + 16) / 116;
  };
  const double x = response({0.4124, 0.3576, 0.1805});
  const double y = response({0.2126, 0.7152, 0.0722});
  const double z = response({0.0193, 0.1192, 0.9505});
  const auto word = [](double share) {
    return static_cast<std::uint16_t>(std::lround(65535 * std::clamp(share, 0.0, 1.0)));
  };
  return {word((116 * y - 16) / 100), word((500 * (x - y) + 128) / 255),
          word((200 * (y - z) + 128) / 255)};
}

}  // namespace voxtrain::dicom
