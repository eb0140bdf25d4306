#include "onednn.hpp"

#include <oneapi/dnnl/dnnl_threadpool.hpp>
#include <utility>

#include "kernels.hpp"
#include "parallel.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/device/cpu/cpu_device.hpp"

namespace voxtrain::cpu {

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

bool has_instructions(dnnl::cpu_isa isa) {
  const auto needed = static_cast<unsigned>(isa);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

bool has_bf16_instructions() { return has_instructions(dnnl::cpu_isa::avx512_core_bf16); }

Vectors widest_vectors() {
#ifdef __x86_64__
  static const Vectors widest = has_instructions(dnnl::cpu_isa::avx512_core) ? Vectors::avx512
                                : has_instructions(dnnl::cpu_isa::avx2)      ? Vectors::avx2
                                                                             : Vectors::baseline;
  return widest;
#else
  return Vectors::baseline;
#endif
}

namespace {

class Pool final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit Pool(int parts) : parts_(parts) {}

  [[nodiscard]] int get_num_threads() const override { return parts_; }
  [[nodiscard]] bool get_in_parallel() const override { return is_in_part; }
  [[nodiscard]] std::uint64_t get_flags() const override { return 0; }
  void wait() {}  // NOLINT(modernize-use-override): older releases do not ask for it

  void parallel_for(int count, const std::function<void(int, int)>& part) override {
    share_out(count, [&](std::int64_t first, std::int64_t last) {
      const bool was_in_part = std::exchange(is_in_part, true);
      for (auto i = static_cast<int>(first); i < last; ++i) part(i, count);
      is_in_part = was_in_part;
    });
  }

 private:
  static inline thread_local bool is_in_part = false;
  int parts_;
};

void use_threads(int count) {
  dnnl::error::wrap_c_api(dnnl_threadpool_interop_set_max_concurrency(count),
                          "oneDNN refused a number of threads");
}

}  // namespace

OnednnStream::OnednnStream(int parts)
    : pool_(std::make_shared<Pool>(parts)),
      stream_(dnnl::threadpool_interop::make_stream(engine(), pool_.get())) {
  use_threads(parts);
}

void OnednnStream::run(const dnnl::primitive& primitive,
                       const std::unordered_map<int, dnnl::memory>& arguments) {
  primitive.execute(stream_, arguments);
  stream_.wait();
}

void multiply_dense(const ProductShape& shape, float alpha, Dense<const float> a,
                    Dense<const float> b, float beta, Dense<float> c) {
  use_threads(1);
  const dnnl::status status =
      dnnl::sgemm('N', shape.transposes_b ? 'T' : 'N', shape.rows, shape.columns, shape.depth,
                  alpha, a.values, a.row_step, b.values, b.row_step, beta, c.values, c.row_step);
  use_threads(thread_count());
  require(status == dnnl::status::success, "oneDNN's sgemm failed");
}

}  // namespace voxtrain::cpu

std::string voxtrain::onednn_version() {
  const dnnl::version_t& version = *dnnl::version();
  return concat(version.major, '.', version.minor, '.', version.patch);
}
