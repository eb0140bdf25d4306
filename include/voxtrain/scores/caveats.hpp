#pragma once

#include <string>
#include <vector>

#include "voxtrain/base/statistics.hpp"
#include "voxtrain/plan/case_columns.hpp"
#include "voxtrain/scores/metrics.hpp"

namespace voxtrain {

/// Positions among the cases.
using RowList = std::vector<std::size_t>;

/// Which cases count, and what a reader must know before trusting their scores.
struct Caveats {
  [[nodiscard]] bool was_trained_on(std::size_t row) const {
    return row < trained_on.size() && trained_on[row] != 0;
  }
  [[nodiscard]] bool counts(std::size_t row) const { return !leaves_out || !was_trained_on(row); }
  /// Those of `cases` rows that the means are over.
  [[nodiscard]] RowList counted_rows(std::size_t cases) const;
  /// The same by group; a case without one is a group of its own.
  [[nodiscard]] std::vector<RowList> counted_groups(std::size_t cases) const;
  /// 1 for each of those rows, and 0 for the others.
  [[nodiscard]] std::vector<int> once_each(std::size_t cases) const;
  /// With intervals that resample those groups whole.
  [[nodiscard]] std::vector<Estimate> estimate(
      std::size_t cases, const std::function<std::vector<double>(Times)>& statistics) const;
  [[nodiscard]] std::int64_t trained_count() const { return std::ranges::count(trained_on, 1); }
  /// A sentence for each.
  [[nodiscard]] std::vector<std::string> lines() const;

  /// These are of `count` cases, and `more` of `added`.
  void add(std::size_t count, const Caveats& more, std::size_t added);

  std::vector<std::uint8_t> trained_on;  ///< by case; empty if none was
  /// Those, from the means.
  bool leaves_out = false;
  bool may_be_trained_on = false;  ///< the model's training cases are not all known
  /// Of the references' voxels, in the mean; NaN if some are, but it is not known how many.
  double ignored_share = 0;
  std::vector<std::int32_t> groups;  ///< a number for each case; empty if there are none
  // By case, hashes of its voxels and of what it is scored against; 0 or empty where unknown.
  std::vector<std::uint64_t> voxels;
  std::vector<std::uint64_t> references;
  bool is_fitted = false;  ///< the post-processing was chosen on these very cases
  CaseColumns columns;
};

}  // namespace voxtrain
