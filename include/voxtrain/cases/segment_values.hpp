#pragma once

#include <map>

#include "voxtrain/cluster/cluster.hpp"
#include "voxtrain/image/scan.hpp"

namespace voxtrain {

/// Finds the cases that give a segment another value than most do.
class SegmentValues {
 public:
  void add(const std::string& case_name, const std::vector<Segment>& segments);
  /// Collective. By case.
  [[nodiscard]] std::map<std::string, std::string> conflicts(Cluster& cluster) const;

 private:
  std::vector<std::string> cases_;
  std::vector<std::string> names_;
  std::vector<int> values_;
};

}  // namespace voxtrain
