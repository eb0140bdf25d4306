// The kernels' threads. A loop's tasks go to whichever threads are free, and it ends when the tasks
// have, so a thread that has lost its core holds up nothing but the task in its hands.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace voxtrain::cpu {

class Threads {
 public:
  explicit Threads(int count);
  ~Threads();

  /// The loops in `work` are shared among these threads, of which the caller is one.
  void run(const std::function<void()>& work);

 private:
  struct Arena;
  std::unique_ptr<Arena> arena_;
};

/// Of the `Threads` that are running the caller.
int thread_count();
int thread_index();

/// Calls `body(first, last)` on ranges that cover [0, count). Loops may nest: threads with nothing
/// else to do help with an inner loop, and the one that began it takes no other work meanwhile.
void share_out(std::int64_t count, const std::function<void(std::int64_t, std::int64_t)>& body);

}  // namespace voxtrain::cpu
