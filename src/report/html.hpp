#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "voxtrain/infer/snapshot.hpp"
#include "voxtrain/scores/metrics.hpp"

namespace voxtrain {

/// Text that stays text in an element or in a quoted attribute.
std::string escaped(const std::string& text);

using Rows = std::vector<std::vector<std::string>>;

/// `rows` are markup; the first is the header.
std::string html_table(const Rows& rows, const std::string& css_class = "");

/// The value, over its interval.
std::string cell_of(const Estimate& estimate, int decimals);

using Colour = std::array<std::uint8_t, 3>;
/// The first few can be told apart with any colour vision.
Colour colour_of(std::size_t index);
/// "#rrggbb"
std::string css_colour(std::size_t index);
/// A dot of that colour, and the text.
std::string legend_entry(std::size_t index, const std::string& text);

struct Series {
  std::vector<std::array<double, 2>> points;
  std::size_t colour = 0;
  bool has_markers = false;
  bool has_line = true;
};

struct Chart {
  std::string title;
  std::string across;
  std::vector<Series> series;
  enum class Kind : std::uint8_t { over_steps, unit_square, scatter, histogram };
  Kind kind = Kind::over_steps;
};

/// A figure with an SVG. Points that are not finite are left out.
std::string chart_figure(const Chart& chart);

/// A figure with one plane as an embedded PNG: the prediction is tinted, and the reference is
/// outlined. Unless the scan is 2-D, its sides and the slice are marked.
std::string overlay_figure(const Snapshot& picture, int plane, const std::string& channel);

}  // namespace voxtrain
