// What every task's scores have.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "voxtrain/base/statistics.hpp"

namespace voxtrain {

struct Metric {
  const char* key;
  const char* title;
  const char* units;
  int decimals;
};

/// What a reader must know before trusting some scores.
struct Caveats {
  [[nodiscard]] bool was_trained_on(std::size_t row) const {
    return row < trained_on.size() && trained_on[row] != 0;
  }
  [[nodiscard]] bool counts(std::size_t row) const { return !leaves_out || !was_trained_on(row); }
  /// Those of `cases` rows that the means are over.
  [[nodiscard]] std::vector<std::size_t> counted_rows(std::size_t cases) const;
  [[nodiscard]] std::int64_t trained_count() const { return std::ranges::count(trained_on, 1); }
  /// A sentence for each.
  [[nodiscard]] std::vector<std::string> lines() const;

  std::vector<std::uint8_t> trained_on;  ///< by case; empty if none was
  /// A validation leaves those out of its means. `evaluate` scores what it is given.
  bool leaves_out = false;
  bool may_be_trained_on = false;  ///< the model's training cases are not all known
  /// Of the references' voxels, in the mean; NaN if some are, but it is not known how many.
  double ignored_share = 0;
};

/// "0.8912 (0.8801 to 0.9013)", or "none"
std::string show(const Estimate& estimate, int decimals);

}  // namespace voxtrain
