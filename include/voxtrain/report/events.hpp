#pragma once

#include <fstream>

#include "voxtrain/run/run_files.hpp"

namespace voxtrain {

/// A run's curves for TensorBoard. An invocation replaces the events of those before it, whose last
/// steps may have been taken again since, and then only appends.
class EventLog {
 public:
  explicit EventLog(Path folder) : folder_(std::move(folder)) {}

  /// Writes what is new in `results`. They can be had from results.h5, so a failure only warns.
  void add(const Results& results);

 private:
  void open();

  Path folder_;
  std::ofstream file_;
  bool has_failed_ = false;
  std::size_t steps_ = 0;
  std::size_t points_ = 0;
};

}  // namespace voxtrain
