#pragma once

#include <atomic>
#include <string>
#include <thread>

namespace voxtrain {

/// Ends the process if its main thread stops making progress. It is the last resort, for a job of
/// one rank and for calls that have no deadline, such as a read from a hung file system.
class Watchdog {
 public:
  /// `who` starts the message. It waits over twice the deadline, so that a rank which can name the
  /// cause speaks first.
  Watchdog(std::string who, double deadline_seconds);

  void note_progress() { idle_seconds_.store(0, std::memory_order_relaxed); }

 private:
  std::atomic<int> idle_seconds_{0};
  std::jthread thread_;
};

}  // namespace voxtrain
