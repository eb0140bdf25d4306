#include "threads.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace voxtrain::cpu {
namespace {

/// While one lives, its thread treats denormals as zero. A confident softmax makes many, and some
/// processors take a hundred cycles over each.
class FlushDenormals {
#ifdef __x86_64__
 public:
  FlushDenormals() { _mm_setcsr(before_ | inputs_and_results); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { _mm_setcsr(before_); }

 private:
  static constexpr unsigned inputs_and_results = 0x8040;
  unsigned before_ = _mm_getcsr();
#endif
};

}  // namespace

struct Threads::Arena {
  explicit Arena(int count)
      : limit(tbb::global_control::max_allowed_parallelism,
              std::max(count, tbb::info::default_concurrency())),
        arena(count) {}

  tbb::global_control limit;  ///< which would otherwise be the number of cores
  tbb::task_arena arena;
};

Threads::Threads(int count) : arena_(std::make_unique<Arena>(count)) {}

Threads::~Threads() = default;

void Threads::run(const std::function<void()>& work) {
  arena_->arena.execute([&] {
    [[maybe_unused]] const FlushDenormals flush;
    work();
  });
}

int thread_count() { return tbb::this_task_arena::max_concurrency(); }

int thread_index() { return tbb::this_task_arena::current_thread_index(); }

void share_out(std::int64_t count, const std::function<void(std::int64_t, std::int64_t)>& body) {
  if (count <= 1 || thread_count() == 1) return body(0, count);
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(tbb::blocked_range<std::int64_t>(0, count), [&](const auto& range) {
      [[maybe_unused]] const FlushDenormals flush;
      body(range.begin(), range.end());
    });
  });
}

}  // namespace voxtrain::cpu
