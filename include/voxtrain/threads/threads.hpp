// Loops over many cores. A loop's tasks go to whichever threads are free, and it ends when the
// tasks have, so a thread that has lost its core holds up nothing but the task in its hands.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace voxtrain {

/// All draw on one pool, so together they start no more threads than the largest has.
class Threads {
 public:
  /// A confident softmax makes many denormals, and some processors take a hundred cycles over each.
  enum class Denormals : std::uint8_t { kept, flushed };

  explicit Threads(int count, Denormals denormals = Denormals::kept);
  ~Threads();

  /// The loops in `work` are shared among these threads, of which the caller is one. Only one
  /// thread may call this at a time.
  void run(const std::function<void()>& work);

  struct Arena;

 private:
  std::unique_ptr<Arena> arena_;
};

/// Of the `Threads` that are running the caller. Outside any, it is alone.
int thread_count();
int thread_index();

/// Calls `body(first, last)` on ranges that cover [0, count). Loops may nest: threads with nothing
/// else to do help with an inner loop, and the one that began it takes no other work meanwhile.
void share_out(std::int64_t count, const std::function<void(std::int64_t, std::int64_t)>& body);

/// The same for items of about `item_voxels` voxels each, in ranges that repay starting a task.
void share_voxels(std::int64_t count, std::int64_t item_voxels,
                  const std::function<void(std::int64_t, std::int64_t)>& body);

/// The total of `body(first, last)` over such ranges of voxels. They depend on `count` alone, so
/// the total does not depend on the threads.
double sum_voxels(std::int64_t count,
                  const std::function<double(std::int64_t, std::int64_t)>& body);

}  // namespace voxtrain
