#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "voxtrain/run/run_files.hpp"
#include "voxtrain/storage/storage.hpp"

namespace voxtrain {

/// A copy of a run folder, in a bucket or another folder. A thread of its own keeps it up to date,
/// so a slow backup never delays a checkpoint.
class Backup {
 public:
  /// Brings the backup into the folder if it has come further. Refuses a place that holds anything
  /// else than this run, which is of `fold` if that is given.
  Backup(const Path& place, RunFolder folder, std::optional<int> fold, double deadline_seconds);

  /// Notes that a file of the folder has been written or removed. Any thread may call it.
  void mark(const Path& file);
  /// Has what failed tried again.
  void retry();

  [[nodiscard]] bool is_busy() const;
  /// Why the last attempt failed, if it did.
  [[nodiscard]] std::optional<std::string> failure() const;

 private:
  /// In an order in which the summary, which marks a finished run, is last.
  [[nodiscard]] std::vector<std::string> names() const;
  /// Its settings and history, without its checkpoint. Empty if they cannot be had.
  [[nodiscard]] Checkpoint outline_of_backup() const;
  bool restore_if_further(std::optional<int> fold, bool is_finished);
  void copy(const std::set<std::string>& files) const;
  void work(const std::stop_token& stop);

  Path place_;
  RunFolder folder_;
  std::shared_ptr<Storage> local_;
  std::shared_ptr<Storage> remote_;
  Bytes claim_;  ///< what this job has written into the place's marker
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::set<std::string> stale_;
  bool is_wanted_ = false;
  bool is_copying_ = false;
  std::optional<std::string> failure_;
  std::jthread thread_;  ///< last, so that it stops first
};

}  // namespace voxtrain
