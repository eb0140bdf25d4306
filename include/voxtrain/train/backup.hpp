#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "voxtrain/store/storage.hpp"
#include "voxtrain/train/run_files.hpp"

namespace voxtrain {

/// A copy of a run folder, in a bucket or another folder. One thread uses it at a time.
class Backup {
 public:
  Backup(const Path& place, RunFolder folder, double deadline_seconds);

  /// Brings the backup into the folder if it has come further, and otherwise the folder into the
  /// backup. Refuses a backup of another run. Returns whether it restored.
  bool reconcile();

  /// Notes that a file of the folder has been written or removed.
  void mark(const Path& file) { stale_.insert(file.filename()); }
  /// Copies what has changed. If that fails, it returns the cause and keeps the rest for next time.
  std::optional<std::string> catch_up();

 private:
  /// In an order in which any prefix is a run that can be resumed.
  [[nodiscard]] std::vector<std::string> names() const;
  void restore(const Bytes& checkpoint);

  Path place_;
  RunFolder folder_;
  std::shared_ptr<Storage> local_;
  std::shared_ptr<Storage> remote_;
  std::set<std::string> stale_;
};

}  // namespace voxtrain
