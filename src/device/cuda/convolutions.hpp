#pragma once

#include <map>
#include <optional>

#include "context.hpp"
#include "engines.hpp"

namespace voxtrain::cuda {

/// Plans each distinct convolution once, times its engines once, and makes kernels that run it.
class Convolutions {
 public:
  explicit Convolutions(Context& context)
      : context_(context), handle_(make_cudnn(context.compute())) {}

  Kernel make_kernel(const ConvProblem& problem);

 private:
  class Bound;

  struct Candidates {
    std::vector<Engine> engines;
    std::optional<std::size_t> chosen;
  };

  Context& context_;
  CudnnHandle handle_;
  std::map<std::string, Candidates> candidates_;
};

}  // namespace voxtrain::cuda
