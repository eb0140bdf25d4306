#include <cmath>

#include "html.hpp"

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
    if (chart.kind == unit_square || least > most) std::tie(least, most) = std::pair(0, 1);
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
  [[nodiscard]] std::string label(double value) const {
    return fixed(value + step * 1e-9,
                 std::max(0, -static_cast<int>(std::floor(std::log10(step) + 1e-9))));
  }

  double from;
  double to;
  double low = 0;
  double step = 1;
  int ticks = 1;
};

std::string draw(const Series& series, const Axis& across, const Axis& up) {
  std::string points;
  std::string markers;
  for (const auto& [x, y] : series.points) {
    if (!std::isfinite(y)) continue;
    if (series.has_line) points += concat(across.pixel(x), ',', up.pixel(y), ' ');
    if (series.has_markers)
      markers += concat("<circle ", series.has_line ? "r='3.5'" : "r='2.5' opacity='0.5'", " cx='",
                        across.pixel(x), "' cy='", up.pixel(y), "'/>");
  }
  const std::string colour = css_colour(series.colour);
  return concat("<polyline stroke='", colour, "' points='", points, "'/><g fill='", colour, "'>",
                markers, "</g>");
}

}  // namespace

std::string chart_figure(const Chart& chart) {
  const int width =
      chart.kind == Chart::Kind::unit_square || chart.kind == Chart::Kind::scatter ? 290 : 480;
  constexpr int height = 270;
  const Axis across(chart, 0, 50, width - 22);
  const Axis up(chart, 1, height - 42, 10);
  std::string svg;
  for (int tick = 0; tick <= up.ticks; ++tick) {
    const double value = up.low + tick * up.step;
    svg += concat("<path d='M", across.from, ' ', up.pixel(value), 'H', across.to,
                  "'/><text text-anchor='end' dy='4' x='", across.from - 6, "' y='",
                  up.pixel(value), "'>", up.label(value), "</text>");
  }
  for (int tick = 0; tick <= across.ticks; ++tick) {
    const double value = across.low + tick * across.step;
    svg += concat("<text text-anchor='middle' x='", across.pixel(value), "' y='", up.from + 18,
                  "'>", across.label(value), "</text>");
  }
  svg += concat("<text text-anchor='middle' x='", (across.from + across.to) / 2, "' y='",
                height - 6, "'>", escaped(chart.across), "</text>");
  for (const Series& series : chart.series) svg += draw(series, across, up);
  return concat("<figure><figcaption>", escaped(chart.title),
                "</figcaption><svg role='img' aria-label='", escaped(chart.title), "' width='",
                width, "' viewBox='0 0 ", width, ' ', height, "'>", svg, "</svg></figure>\n");
}

}  // namespace voxtrain
