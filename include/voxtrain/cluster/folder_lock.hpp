#pragma once

#include <string>
#include <thread>

#include "voxtrain/base/files.hpp"

namespace voxtrain {

/// Who holds a lock.
struct LockHolder {
  std::string host;
  std::string machine;  ///< the boot and the PID namespace, within which `process` means something
  std::string process;
  std::string process_start;
  std::string slurm_cluster;
  std::string slurm_job;
  std::string slurm_restarts;

  static LockHolder this_process();
  static LockHolder parse(const std::string& text);
  [[nodiscard]] std::string text() const;
};

/// The sole right to write a folder, which is made if need be. It does not rely on flock: a claim
/// is a numbered file, made exclusively, and the highest number holds the folder. A claim passes
/// on at once if its holder is provably dead, and otherwise when it has not been touched for
/// five minutes.
class FolderLock {
 public:
  explicit FolderLock(const Path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  /// Throws if another job has taken over, as it may from one that was frozen. Thread-safe.
  void check_held() const;

 private:
  Path folder_;
  Path claim_;
  std::string identity_;
  std::jthread heartbeat_;
};

}  // namespace voxtrain
