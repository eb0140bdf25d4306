#include "charts.hpp"

#include <cmath>

#include "colours.hpp"
#include "voxtrain/base/text.hpp"

namespace voxtrain {
namespace {

/// From values to pixels, with round ticks at both ends.
struct Axis {
  Axis(const Chart& chart, int coordinate, double first_pixel, double last_pixel)
      : from(first_pixel), to(last_pixel) {
    double least = HUGE_VAL;
    double most = -HUGE_VAL;
    for (const Series& series : chart.series) {
      for (const auto& point : series.points) {
        if (!std::isfinite(point[coordinate])) continue;
        least = std::min(least, point[coordinate]);
        most = std::max(most, point[coordinate]);
      }
    }
    using enum Chart::Kind;
    const bool are_counts = chart.kind == (coordinate == 0 ? over_steps : histogram);
    if (are_counts) least = 0;
    if (least == most) least -= 0.1;
    if (chart.kind == froc && coordinate == 0)
      std::tie(least, most) = std::pair(0, std::max(most, 1.0));
    if (chart.kind == unit_square || (chart.kind == froc && coordinate == 1) || least > most)
      std::tie(least, most) = std::pair(0, 1);
    const double least_range = chart.kind == over_steps ? 0.01 : 0;
    const double rough = std::max(most - least, are_counts ? 5 : least_range) / 5;
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    for (const double multiple : {10, 5, 2, 1})
      step = multiple * decade >= rough * 0.999 ? multiple * decade : step;
    low = std::floor(least / step) * step;
    ticks = std::max(1, static_cast<int>(std::ceil((most - low) / step - 1e-9)));
  }

  [[nodiscard]] std::string pixel(double value) const {
    return fixed(from + (to - from) * (value - low) / (ticks * step), 1);
  }
  [[nodiscard]] PageData tick_data() const {
    const int decimals = std::max(0, -static_cast<int>(std::floor(std::log10(step) + 1e-9)));
    PageData data;
    for (int tick = 0; tick <= ticks; ++tick) {
      const double value = low + tick * step;
      data.push_back({{"pixel", pixel(value)}, {"text", fixed(value + step * 1e-9, decimals)}});
    }
    return data;
  }

  double from;
  double to;
  double low = 0;
  double step = 1;
  int ticks = 1;
};

PageData series_data(const Series& series, const Axis& across, const Axis& up) {
  std::string line;
  std::vector<std::array<std::string, 2>> markers;
  for (const auto& [x, y] : series.points) {
    if (!std::isfinite(y)) continue;
    if (series.has_line) line += concat(across.pixel(x), ',', up.pixel(y), ' ');
    if (series.has_markers) markers.push_back({across.pixel(x), up.pixel(y)});
  }
  return {{"colour", css_colour(series.colour)}, {"line", line}, {"markers", markers}};
}

}  // namespace

PageData data_of(const Chart& chart) {
  const int width =
      chart.kind == Chart::Kind::over_steps || chart.kind == Chart::Kind::histogram ? 480 : 290;
  constexpr int height = 270;
  constexpr int left = 50;
  constexpr int bottom = height - 42;
  const int right = width - 22;
  const Axis across(chart, 0, left, right);
  const Axis up(chart, 1, bottom, 10);
  PageData data{{"title", chart.title}, {"across", chart.across},
                {"width", width},       {"height", height},
                {"left", left},         {"right", right},
                {"bottom", bottom},     {"middle", (left + right) / 2}};
  data["ticks_across"] = across.tick_data();
  data["ticks_up"] = up.tick_data();
  for (const Series& series : chart.series)
    data["series"].push_back(series_data(series, across, up));
  return data;
}

}  // namespace voxtrain
