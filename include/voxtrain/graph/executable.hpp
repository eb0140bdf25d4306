#pragma once

#include <memory>
#include <span>
#include <vector>

#include "voxtrain/base/error.hpp"
#include "voxtrain/graph/device.hpp"

namespace voxtrain {

/// The memory that `graph` takes on `device`, exactly. A graph whose tensors alone exceed `limit`
/// is reported without its workspace, since libraries refuse to plan for absurd sizes.
std::size_t memory_needed(Device& device, const Graph& graph, std::size_t limit);

/// A graph on a device: one allocation, and its programs compiled.
class Executable {
 public:
  Executable(Device& device, const Graph& graph);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  [[nodiscard]] Program& program(ProgramId id) { return *programs_.at(id); }
  [[nodiscard]] std::byte* address(const Tensor& tensor) const { return memory_.at(tensor); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// Fills the start of `tensor`.
  template <class Range>
  void write(const Tensor& tensor, const Range& values) {
    const auto bytes = std::as_bytes(std::span(values));
    require(bytes.size() <= tensor.bytes(), "writing ", bytes.size(), " bytes to a tensor of ",
            tensor.bytes());
    device_.upload(address(tensor), bytes);
  }

  template <class Element>
  std::vector<Element> read(const Tensor& tensor) {
    std::vector<Element> values(tensor.bytes() / sizeof(Element));
    device_.download(std::as_writable_bytes(std::span(values)), address(tensor));
    return values;
  }

 private:
  Device& device_;
  std::size_t bytes_ = 0;
  Allocation allocation_;
  Memory memory_;
  std::vector<std::unique_ptr<Program>> programs_;
};

}  // namespace voxtrain
