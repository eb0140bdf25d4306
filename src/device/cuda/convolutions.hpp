#pragma once

#include <map>

#include "context.hpp"
#include "engine_cache.hpp"

namespace voxtrain::cuda {

/// Plans each distinct convolution once, times its engines once, and makes kernels that run it.
class Convolutions {
 public:
  explicit Convolutions(Context& context);

  Kernel make_kernel(const ConvProblem& problem);

 private:
  class Bound;

  struct Candidates {
    std::vector<Engine> engines;
    const Engine* chosen = nullptr;
  };

  Context& context_;
  CudnnHandle handle_;
  EngineCache cache_;
  std::map<std::string, Candidates> candidates_;
};

}  // namespace voxtrain::cuda
