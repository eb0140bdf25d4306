#pragma once

#include <cstddef>
#include <vector>

#include "voxtrain/graph/graph.hpp"

namespace voxtrain {

/// Of every buffer, and of the workspace.
constexpr std::size_t buffer_alignment = 256;

/// Where each buffer of a graph lies in one block of memory.
struct MemoryPlan {
  std::vector<std::size_t> offsets;
  std::size_t persistent_bytes = 0;  ///< Persistent buffers come first.
  std::size_t bytes = 0;
};

/// Transient buffers share memory wherever their lifetimes allow.
MemoryPlan plan_memory(const Graph& graph);

/// A plan that has been given its block.
struct Memory {
  std::byte* base = nullptr;
  std::vector<std::size_t> offsets;
  std::byte* workspace = nullptr;  ///< scratch for the operation that is running

  template <class Element = std::byte>
  [[nodiscard]] Element* at(const Tensor& tensor) const {
    return reinterpret_cast<Element*>(base + offsets[tensor.buffer] + tensor.offset);
  }
  /// Null for a tensor that does not exist.
  template <class Element>
  [[nodiscard]] Element* if_any(const Tensor& tensor) const {
    return tensor.exists() ? at<Element>(tensor) : nullptr;
  }
};

/// Divides the workspace among an operation's scratch arrays.
class WorkspaceLayout {
 public:
  template <class Element>
  struct Part {
    std::size_t offset = 0;
    [[nodiscard]] Element* in(const Memory& memory) const {
      return reinterpret_cast<Element*>(memory.workspace + offset);
    }
  };

  template <class Element>
  Part<Element> reserve(std::size_t count) {
    const Part<Element> part{bytes_};
    bytes_ += round_up(count * sizeof(Element), buffer_alignment);
    return part;
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  std::size_t bytes_ = 0;
};

}  // namespace voxtrain
