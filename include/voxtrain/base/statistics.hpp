#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <vector>

namespace voxtrain {

/// Interpolated between the two nearest values.
template <class Value>
double quantile(const std::vector<Value>& sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto low = static_cast<std::size_t>(position);
  return std::lerp(double{sorted[low]}, double{sorted[std::min(low + 1, sorted.size() - 1)]},
                   position - static_cast<double>(low));
}

/// A value and its 95% interval. Each is NaN where there is none.
struct Estimate {
  double value = std::nan("");
  double low = std::nan("");
  double high = std::nan("");
};

/// Percentile intervals from 1,000 seeded resamples of the cases. `statistics` is given how often
/// each case counts.
std::vector<Estimate> bootstrap(
    std::size_t cases, const std::function<std::vector<double>(std::span<const int>)>& statistics);

/// Of the values that are not NaN.
class Mean {
 public:
  void add(double value, int times = 1) {
    if (std::isnan(value)) return;
    sum_ += value * times;
    count_ += times;
  }
  [[nodiscard]] double value() const { return count_ > 0 ? sum_ / count_ : std::nan(""); }

 private:
  double sum_ = 0;
  int count_ = 0;
};

}  // namespace voxtrain
