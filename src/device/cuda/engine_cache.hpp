#pragma once

#include <map>

#include "voxtrain/base/files.hpp"

namespace voxtrain::cuda {

/// The engines that earlier jobs chose, in a text file with a line for each. Jobs only append, so
/// they need no lock; a line that cannot be read is passed over, and of two the later counts.
class EngineCache {
 public:
  /// Only choices for the same `machine` count. With no `file`, nothing is kept.
  EngineCache(Path file, std::string machine);

  /// The engine's name, or nothing.
  [[nodiscard]] std::string find(const std::string& problem) const;
  /// A file that cannot be written costs one warning.
  void add(const std::string& problem, const std::string& name);

 private:
  [[nodiscard]] std::string key_of(const std::string& problem) const;
  void read();

  Path file_;
  std::string machine_;
  std::map<std::string, std::string> names_;
};

}  // namespace voxtrain::cuda
