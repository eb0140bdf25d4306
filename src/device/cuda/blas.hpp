// cuBLAS, for matrices of floats that are stored row by row.
#pragma once

#include <memory>

#include "runtime.hpp"

namespace voxtrain::cuda {

/// c = alpha a b + beta c, for `count` of each that lie one after another.
struct MatrixProduct {
  const float* a;
  const float* b;
  float* c;
  int rows;
  int columns;
  int depth;
  bool transposes_b = false;
  int count = 1;
  bool on_tensor_cores = false;  ///< which round their operands to TF32
};

class Blas {
 public:
  /// What NVIDIA recommends for Hopper. With none, each captured graph would allocate its own.
  static constexpr std::size_t workspace_bytes = std::size_t{32} << 20U;

  /// Throws, with the remedy, if the library is missing.
  explicit Blas(cudaStream_t stream);
  ~Blas();

  /// For the products that follow.
  void use(std::byte* workspace);

  void multiply(const MatrixProduct& product, float alpha, float beta);
  /// The two factors are read from the device when the product runs.
  void multiply(const MatrixProduct& product, const float* alpha, const float* beta);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace voxtrain::cuda
