// cuBLAS's products by their definition, column by column.
#include <cublas_v2.h>

#include <map>

#include "convolve.hpp"
#include "harness.hpp"
#include "voxtrain/base/floats.hpp"

struct cublasContext {  // NOLINT(readability-identifier-naming)
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
  cublasPointerMode_t factors = CUBLAS_POINTER_MODE_HOST;
};

namespace voxtrain::harness {
namespace {

cublasStatus_t refuse_product(const std::string& what) {
  violate(what);
  return CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t multiply_each(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b,
                             int m, int n, int k, const float* alpha, const float* a, int lda,
                             long long a_step, const float* b, int ldb, long long b_step,
                             const float* beta, float* c, int ldc, long long c_step, int count) {
  const bool transposes_a = of_a == CUBLAS_OP_T;
  if (of_b != CUBLAS_OP_N) return refuse_product("a product that the harness does not model");
  if (lda < (transposes_a ? k : m) || ldb < k || ldc < m)
    return refuse_product("a leading dimension that is too short");
  const auto floats = [&](long long step, int columns, int leading, int rows) {
    return (count - 1) * step + std::int64_t{columns - 1} * leading + rows;
  };
  const std::int64_t of_c = floats(c_step, n, ldc, m);
  for (const auto& [operand, size] :
       {std::pair{a, transposes_a ? floats(a_step, m, lda, k) : floats(a_step, k, lda, m)},
        {b, floats(b_step, n, ldb, k)}}) {
    if (!is_device_memory(operand, size * sizeof(float)) ||
        !is_device_memory(c, of_c * sizeof(float)))
      return refuse_product("a matrix outside device memory");
    if (operand < c + of_c && c < operand + size)
      return refuse_product("a product that overwrites its operand");
  }
  const bool on_device = handle->factors == CUBLAS_POINTER_MODE_DEVICE;
  if (is_device_memory(alpha, sizeof *alpha) != on_device ||
      is_device_memory(beta, sizeof *beta) != on_device)
    return refuse_product("a factor that is not where the pointer mode says");
  if (is_capturing() && handle->workspace == nullptr)
    return refuse_product("a capture with no workspace");

  ++counts().kernels;
  const bool rounds = handle->math == CUBLAS_TF32_TENSOR_OP_MATH;
  const auto work = [=, frozen = on_device ? std::pair{0.0F, 0.0F} : std::pair{*alpha, *beta}] {
    const auto [of_product, of_old] = on_device ? std::pair{*alpha, *beta} : frozen;
    for (std::int64_t entry = 0; entry < std::int64_t{count} * n * m; ++entry) {
      const std::int64_t row = entry % m;
      const std::int64_t column = entry / m % n;
      const std::int64_t which = entry / m / n;
      float sum = 0;
      for (std::int64_t i = 0; i < k; ++i) {
        const float left = a[which * a_step + (transposes_a ? row * lda + i : i * lda + row)];
        const float right = b[which * b_step + column * ldb + i];
        sum += rounds ? as_tf32(left) * as_tf32(right) : left * right;
      }
      float& result = c[which * c_step + column * ldc + row];
      result = of_product * sum + (of_old != 0 ? of_old * result : 0);
    }
  };
  return enqueue(handle->stream, work) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                      : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t multiply(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b,
                        int m, int n, int k, const float* alpha, const float* a, int lda,
                        const float* b, int ldb, const float* beta, float* c, int ldc) {
  return multiply_each(handle, of_a, of_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0,
                       1);
}

cublasStatus_t create(cublasHandle_t* handle) {
  if (is_capturing()) return refuse_product("a handle made during a capture");
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t destroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set_stream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  handle->workspace = nullptr;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set_workspace(cublasHandle_t handle, void* workspace, std::size_t bytes) {
  if (reinterpret_cast<std::uintptr_t>(workspace) % 256 != 0 || !is_device_memory(workspace, bytes))
    return refuse_product("a workspace that is misaligned or outside device memory");
  handle->workspace = workspace;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set_math(cublasHandle_t handle, cublasMath_t math) {
  handle->math = math;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set_pointer_mode(cublasHandle_t handle, cublasPointerMode_t factors) {
  handle->factors = factors;
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

void* cublas_symbol(const std::string& name, void* real) {
  const std::map<std::string, void*> ours{
      STAND_IN(cublasCreate_v2, create),        STAND_IN(cublasDestroy_v2, destroy),
      STAND_IN(cublasSetStream_v2, set_stream), STAND_IN(cublasSetWorkspace_v2, set_workspace),
      STAND_IN(cublasSetMathMode, set_math),    STAND_IN(cublasSetPointerMode_v2, set_pointer_mode),
      STAND_IN(cublasSgemm_v2, multiply),       STAND_IN(cublasSgemmStridedBatched, multiply_each)};
  return real != nullptr && ours.contains(name) ? ours.at(name) : real;
}

}  // namespace voxtrain::harness
