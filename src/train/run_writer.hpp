#pragma once

#include "run.hpp"
#include "voxtrain/report/events.hpp"
#include "voxtrain/run/background_writer.hpp"
#include "voxtrain/train/train.hpp"

namespace voxtrain {

/// Keeps a run's folder, and its backup. Rank 0 holds the lock and writes, in the background. Calls
/// are collective unless they say otherwise.
class RunWriter {
 public:
  RunWriter(Cluster& cluster, const Invocation& options)
      : cluster_(cluster), options_(options), folder_{options.run} {}

  /// The newest sound checkpoint, if there is one.
  std::optional<Checkpoint> open();
  /// Whether the folder has all that this run would leave.
  bool has_end_of(const Run& run);
  /// Of a finished run.
  bool has_snapshots();
  /// Takes the folder for the run. Until now, nothing has been written.
  void begin(const Run& run);

  /// With results.h5.
  void save_checkpoint(const Run& run);
  void save_results(const Run& run, std::size_t complete_steps);
  /// Not collective. About every 30 seconds, if the disk keeps up.
  void refresh_results(const Run& run, std::size_t complete_steps);
  void save_model(const Run& run);
  void save_best(const Run& run);
  void save_end(const Run& run);

  struct Status {
    bool checkpoint_due = false;  ///< by the clock
    bool write_failed = false;    ///< so that `flush` will throw
  };
  /// Not collective, and only rank 0's says anything.
  Status status();
  /// Waits until all is on disk.
  void flush();
  /// Also refuses to end well while the backup is behind.
  void close();

 private:
  void take_lock();
  void check_disk() const;
  void update_best(const PostProcessing& post);
  std::optional<Checkpoint> open_folder();
  void write(const std::function<std::vector<RunFile>()>& make_files);
  std::vector<RunFile> results_files(const Run& run, std::size_t complete_steps,
                                     bool is_final = false);

  Cluster& cluster_;
  const Invocation& options_;
  RunFolder folder_;
  EventLog events_{folder_.events()};
  bool backup_is_behind_ = false;
  Stopwatch since_checkpoint_;
  Stopwatch since_results_;
  double refresh_seconds_ = 0;  ///< what the last one took
  std::unique_ptr<FolderLock> lock_;
  std::unique_ptr<Backup> backup_;
  std::unique_ptr<BackgroundWriter> writer_;
};

}  // namespace voxtrain
