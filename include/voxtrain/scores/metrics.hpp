#pragma once

#include <functional>
#include <limits>
#include <span>

namespace voxtrain {

constexpr double no_score = std::numeric_limits<double>::quiet_NaN();
constexpr double default_surface_tolerance = 1;

struct Metric {
  const char* key;
  const char* title;
  const char* units = "";
  int decimals = 4;
  bool is_error = false;  ///< so that less is better
};

/// How often each case counts.
using Times = std::span<const int>;
/// A metric of one label, on any resample of the cases.
using Scorer = std::function<double(Times)>;

}  // namespace voxtrain
