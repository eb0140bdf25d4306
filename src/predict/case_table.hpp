#pragma once

#include <string>
#include <vector>

#include "voxtrain/cluster/cluster.hpp"

namespace voxtrain {

/// cases.csv: each case's confidence, and any further numbers.
struct CaseTable {
  static constexpr const char* file_name = "cases.csv";

  /// Refuses to replace a file of that name that is not such a table.
  static void check_place(const Path& folder, bool overwrite);
  /// Empties the numbers of cases whose masks have been replaced by ones without confidences.
  static void forget(const Path& folder, const std::vector<std::string>& names);

  void add(const std::string& name, std::span<const float> numbers);
  /// Collective. Adds every rank's cases of `own`.
  void gather(Cluster& cluster, const CaseTable& own);
  /// The least confident first. It keeps the columns that someone has added to the file, and if
  /// `keeps_other_cases`, their rows.
  void write(const Path& folder, bool keeps_other_cases) const;

  std::vector<std::string> titles;  ///< of the further numbers
  std::vector<std::string> cases;
  std::vector<float> cells;
};

}  // namespace voxtrain
