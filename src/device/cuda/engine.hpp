#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "conv_problem.hpp"
#include "voxtrain/graph/memory.hpp"

namespace voxtrain::cuda {

/// One way to work out a `ConvProblem`. It lays out the fp32 filter as it needs, in its workspace.
class Engine {
 public:
  virtual ~Engine() = default;

  /// One word, which means the same to a later job on such a machine.
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::size_t workspace_bytes() const = 0;
  /// It is not timed, and runs only if the others give wrong results.
  [[nodiscard]] virtual bool is_spare() const = 0;
  /// What queues it on those tensors, and throws if it cannot run on this card after all.
  [[nodiscard]] virtual std::function<void()> bind(const Convolution& tensors,
                                                   const Memory& memory) const = 0;
};

/// The likeliest first.
using Engines = std::vector<std::unique_ptr<Engine>>;

}  // namespace voxtrain::cuda
