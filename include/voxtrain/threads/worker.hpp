#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "voxtrain/threads/threads.hpp"

namespace voxtrain {

/// A stage of a pipeline: a thread that does tasks in order, and shares their loops among
/// `threads`. Tasks must not call MPI or HDF5. Its destructor waits for them all.
class Worker {
 public:
  explicit Worker(int threads);

  /// What the task holds is let go as soon as it has run.
  template <class Task>
  auto add(Task task) {
    std::packaged_task<std::invoke_result_t<Task>()> packaged(
        [held = std::move(task)]() mutable { return Task(std::move(held))(); });
    auto result = packaged.get_future();
    push(std::packaged_task<void()>([run = std::move(packaged)]() mutable { run(); }));
    return result;
  }

 private:
  void push(std::packaged_task<void()> task);
  void work(const std::stop_token& stop);

  Threads threads_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::packaged_task<void()>> tasks_;
  std::jthread thread_;  ///< last, so that it ends first
};

}  // namespace voxtrain
