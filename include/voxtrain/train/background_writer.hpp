#pragma once

#include <future>
#include <vector>

#include "voxtrain/base/files.hpp"
#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/cluster/folder_lock.hpp"

namespace voxtrain {

/// Writes, syncs and renames files on another thread, so that training does not wait for the disk.
class BackgroundWriter {
 public:
  struct Job {
    Path file;
    Bytes content;
    Path previous;  ///< where to keep what the file held, if anywhere
  };

  explicit BackgroundWriter(const FolderLock& lock) : lock_(lock) {}

  /// Waits for earlier jobs first. Jobs are done in order, and a failure stops those after it.
  void start(std::vector<Job> jobs);
  [[nodiscard]] bool is_busy() const;
  /// Zero if it is not busy.
  [[nodiscard]] double busy_seconds() const { return is_busy() ? since_start_.seconds() : 0; }
  /// Whether `finish` would throw.
  [[nodiscard]] bool has_failed();
  /// Waits, and throws if any write has failed.
  void finish();

 private:
  void collect();

  const FolderLock& lock_;
  Stopwatch since_start_;
  std::future<void> writing_;
  std::exception_ptr failure_;
};

}  // namespace voxtrain
