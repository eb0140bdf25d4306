#pragma once

#include "render.hpp"

namespace voxtrain {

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
  enum class Kind : std::uint8_t { over_steps, unit_square, scatter, histogram, froc };
  Kind kind = Kind::over_steps;
};

/// For chart.html. Points that are not finite are left out.
PageData data_of(const Chart& chart);

}  // namespace voxtrain
