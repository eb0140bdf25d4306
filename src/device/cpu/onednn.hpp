// oneDNN, on the kernels' own threads.
#pragma once

#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_threadpool_iface.hpp>

namespace voxtrain::cpu {

const dnnl::engine& engine();

bool has_instructions(dnnl::cpu_isa isa);

/// oneDNN cuts its work into a part for each thread that it is told of, and its sums follow the
/// cuts. It is told of a fixed number, so that its results do not depend on the real one.
class OnednnStream {
 public:
  /// Primitives for this stream must be described before this thread makes another.
  explicit OnednnStream(int parts);

  void run(const dnnl::primitive& primitive,
           const std::unordered_map<int, dnnl::memory>& arguments);

 private:
  std::shared_ptr<dnnl::threadpool_interop::threadpool_iface> pool_;
  dnnl::stream stream_;
};

/// A matrix of floats, row by row.
template <class Float>
struct Dense {
  Float* values;
  std::int64_t row_step;
};

struct ProductShape {
  int rows;
  int columns;
  int depth;
  bool transposes_b = false;
};

/// c = alpha a b + beta c, on the calling thread alone.
void multiply_dense(const ProductShape& shape, float alpha, Dense<const float> a,
                    Dense<const float> b, float beta, Dense<float> c);

}  // namespace voxtrain::cpu
