#pragma once

#include <memory>
#include <span>

#include "voxtrain/cluster/cluster.hpp"

namespace voxtrain {

/// The most that a NodeMemory can have on this node.
std::int64_t shareable_memory();

/// One block on each node, which all its ranks see. Every call is collective.
class NodeMemory {
 public:
  NodeMemory(Cluster& cluster, std::size_t bytes);
  NodeMemory(const NodeMemory&) = delete;
  NodeMemory& operator=(const NodeMemory&) = delete;
  ~NodeMemory();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

  /// Node i has filled [bounds[i], bounds[i + 1]). Afterwards every rank sees all the parts.
  void exchange(std::span<const std::size_t> bounds);

 private:
  struct Window;
  void synchronise();

  Cluster& cluster_;
  std::unique_ptr<Window> window_;
  std::span<std::byte> bytes_;
};

}  // namespace voxtrain
