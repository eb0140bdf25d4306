#pragma once

#include <functional>
#include <latch>
#include <thread>
#include <vector>

namespace voxtrain::testing {

/// Calls `work(thread)` on `count` threads, which start together, and waits for them.
inline void race(int count, const std::function<void(int)>& work) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int thread = 0; thread < count; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      work(thread);
    });
  }
}

}  // namespace voxtrain::testing
