#include "voxtrain/threads/threads.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <numeric>
#include <utility>
#include <vector>

#include "voxtrain/base/extent.hpp"

namespace voxtrain {

struct Threads::Arena {
  Arena(int count, Denormals what)
      : limit(tbb::global_control::max_allowed_parallelism,
              std::max(count, tbb::info::default_concurrency())),
        arena(count),
        denormals(what) {}

  tbb::global_control limit;  ///< which would otherwise be the number of cores
  tbb::task_arena arena;
  Denormals denormals;
};

namespace {

constexpr std::int64_t task_voxels = 1 << 16;

thread_local const Threads::Arena* current_arena = nullptr;

/// While one lives, its thread works for `arena`.
class Within {
 public:
  explicit Within(const Threads::Arena* arena) : outer_(std::exchange(current_arena, arena)) {
#ifdef __x86_64__
    constexpr unsigned inputs_and_results = 0x8040;
    _mm_setcsr(arena->denormals == Threads::Denormals::flushed ? before_ | inputs_and_results
                                                               : before_ & ~inputs_and_results);
#endif
  }
  Within(const Within&) = delete;
  Within& operator=(const Within&) = delete;
  ~Within() {
    current_arena = outer_;
#ifdef __x86_64__
    _mm_setcsr(before_);
#endif
  }

 private:
  const Threads::Arena* outer_;
#ifdef __x86_64__
  unsigned before_ = _mm_getcsr();
#endif
};

}  // namespace

Threads::Threads(int count, Denormals denormals)
    : arena_(std::make_unique<Arena>(count, denormals)) {}

Threads::~Threads() = default;

void Threads::run(const std::function<void()>& work) {
  arena_->arena.execute([&] {
    const Within within(arena_.get());
    work();
  });
}

int thread_count() {
  return current_arena != nullptr ? tbb::this_task_arena::max_concurrency() : 1;
}

int thread_index() {
  return current_arena != nullptr ? tbb::this_task_arena::current_thread_index() : 0;
}

void share_out(std::int64_t count, const std::function<void(std::int64_t, std::int64_t)>& body) {
  if (count <= 1 || thread_count() == 1) return body(0, count);
  tbb::this_task_arena::isolate([&, arena = current_arena] {
    tbb::parallel_for(tbb::blocked_range<std::int64_t>(0, count), [&](const auto& range) {
      const Within within(arena);
      body(range.begin(), range.end());
    });
  });
}

void share_voxels(std::int64_t count, std::int64_t item_voxels,
                  const std::function<void(std::int64_t, std::int64_t)>& body) {
  const std::int64_t items = divide_up(task_voxels, std::max<std::int64_t>(item_voxels, 1));
  share_out(divide_up(count, items), [&](std::int64_t first, std::int64_t last) {
    body(first * items, std::min(last * items, count));
  });
}

double sum_voxels(std::int64_t count,
                  const std::function<double(std::int64_t, std::int64_t)>& body) {
  std::vector<double> sums(divide_up(count, task_voxels));
  share_out(std::ssize(sums), [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t task = first; task < last; ++task)
      sums[task] = body(task * task_voxels, std::min((task + 1) * task_voxels, count));
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace voxtrain
