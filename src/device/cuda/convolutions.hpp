#pragma once

#include <map>

#include "context.hpp"
#include "descriptor.hpp"
#include "engine.hpp"
#include "engine_cache.hpp"

namespace voxtrain::cuda {

/// Plans each distinct convolution once, times its engines once, and makes kernels that run it.
class Convolutions {
 public:
  explicit Convolutions(Context& context);

  Kernel make_kernel(const ConvProblem& problem);

 private:
  struct Candidates {
    Engines engines;
    const Engine* chosen = nullptr;
  };

  Candidates& candidates_for(const ConvProblem& problem);

  Context& context_;
  CudnnHandle handle_;
  EngineCache cache_;
  std::map<std::string, Candidates> candidates_;
};

}  // namespace voxtrain::cuda
