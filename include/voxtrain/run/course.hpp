#pragma once

#include "voxtrain/run/recipe.hpp"

namespace voxtrain {

/// What a run has made of its recipe's `Freedom` so far. Its settings stay as they began.
struct Course {
  std::size_t checkups = 0;  ///< that are behind it
  std::vector<std::size_t>
      set_aside;  ///< training cases, in order; none once the checkups are over
  bool overfits = false;
  AxisSet mirror{};
  AxisSet lopsided{};                 ///< along which mirroring has proved to mislead it
  std::vector<std::string> findings;  ///< a sentence for each checkup

  /// Where there are no unseen cases. A run that is long enough for checkups may well overfit.
  void go_on_unmeasured(const Freedom& freedom, const std::string& cause);
  /// The recipe as it now is.
  [[nodiscard]] Recipe applied_to(Recipe recipe) const;
};

std::string to_json_text(const Course& course);
Course parse_course(const std::string& text, const std::string& source);

}  // namespace voxtrain
