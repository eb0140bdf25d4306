#pragma once

#include <exception>
#include <future>
#include <vector>

#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/cluster/folder_lock.hpp"
#include "voxtrain/run/backup.hpp"

namespace voxtrain {

/// Writes, syncs and renames files on another thread, so that training does not wait for the disk.
/// It tells the backup of each, if there is one.
class BackgroundWriter {
 public:
  BackgroundWriter(const FolderLock& lock, Backup* backup) : lock_(lock), backup_(backup) {}

  /// Waits for earlier files first. They are written in order, and a failure stops those after it.
  void start(std::vector<RunFile> files);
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
  Backup* backup_;
  Stopwatch since_start_;
  std::future<void> writing_;
  std::exception_ptr failure_;
};

}  // namespace voxtrain
