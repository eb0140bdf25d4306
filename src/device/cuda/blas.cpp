#include "blas.hpp"

#include <cublas_v2.h>

#include "libraries.hpp"
#include "voxtrain/base/error.hpp"

namespace voxtrain::cuda {
namespace {

struct CublasLibrary : SharedLibrary {
  using SharedLibrary::SharedLibrary;
  VOXTRAIN_IMPORT(cublasGetStatusString);
  VOXTRAIN_IMPORT(cublasCreate_v2);
  VOXTRAIN_IMPORT(cublasDestroy_v2);
  VOXTRAIN_IMPORT(cublasSetStream_v2);
  VOXTRAIN_IMPORT(cublasSetWorkspace_v2);
  VOXTRAIN_IMPORT(cublasSetMathMode);
  VOXTRAIN_IMPORT(cublasSetPointerMode_v2);
  VOXTRAIN_IMPORT(cublasSgemm_v2);
  VOXTRAIN_IMPORT(cublasSgemmStridedBatched);
};

const CublasLibrary& cublas() {
  static const CublasLibrary library("cuBLAS", concat("libcublas.so.", CUBLAS_VER_MAJOR),
                                     VOXTRAIN_CUBLAS_FOLDER);
  return library;
}

void check_cublas(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS)
    fail(call, " failed: ", cublas().cublasGetStatusString(status));
}
#define VOXTRAIN_CUBLAS(function, ...) check_cublas(cublas().function(__VA_ARGS__), #function)

/// cuBLAS goes column by column, so it sees each matrix transposed, and is asked for cᵀ = bᵀ aᵀ.
void run(cublasHandle_t handle, const MatrixProduct& product, const float* alpha, const float* beta,
         cublasPointerMode_t factors) {
  const auto& [a, b, c, rows, columns, depth, transposes_b, count, on_tensor_cores] = product;
  const cublasOperation_t of_b = transposes_b ? CUBLAS_OP_T : CUBLAS_OP_N;
  const int b_step = transposes_b ? depth : columns;
  VOXTRAIN_CUBLAS(cublasSetPointerMode_v2, handle, factors);
  VOXTRAIN_CUBLAS(cublasSetMathMode, handle,
                  on_tensor_cores ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH);
  if (count == 1) {
    VOXTRAIN_CUBLAS(cublasSgemm_v2, handle, of_b, CUBLAS_OP_N, columns, rows, depth, alpha, b,
                    b_step, a, depth, beta, c, columns);
  } else {
    VOXTRAIN_CUBLAS(cublasSgemmStridedBatched, handle, of_b, CUBLAS_OP_N, columns, rows, depth,
                    alpha, b, b_step, std::int64_t{depth} * columns, a, depth,
                    std::int64_t{rows} * depth, beta, c, columns, std::int64_t{rows} * columns,
                    count);
  }
}

}  // namespace

struct Blas::State {
  static cublasStatus_t destroy(cublasHandle_t raw) { return cublas().cublasDestroy_v2(raw); }

  Owned<cublasHandle_t, destroy> handle;
};

Blas::Blas(cudaStream_t stream) : state_(std::make_unique<State>()) {
  cublasHandle_t raw = nullptr;
  VOXTRAIN_CUBLAS(cublasCreate_v2, &raw);
  state_->handle = decltype(state_->handle)(raw);
  VOXTRAIN_CUBLAS(cublasSetStream_v2, raw, stream);
}

Blas::~Blas() = default;

void Blas::use(std::byte* workspace) {
  VOXTRAIN_CUBLAS(cublasSetWorkspace_v2, state_->handle.get(), workspace, workspace_bytes);
}

void Blas::multiply(const MatrixProduct& product, float alpha, float beta) {
  run(state_->handle.get(), product, &alpha, &beta, CUBLAS_POINTER_MODE_HOST);
}

void Blas::multiply(const MatrixProduct& product, const float* alpha, const float* beta) {
  run(state_->handle.get(), product, alpha, beta, CUBLAS_POINTER_MODE_DEVICE);
}

}  // namespace voxtrain::cuda
