#pragma once

#include <optional>

#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/model/model.hpp"
#include "voxtrain/train/background_writer.hpp"
#include "voxtrain/train/train.hpp"

namespace voxtrain {

/// A run's state and its folder, for one invocation. All ranks hold the state; rank 0 holds the
/// lock and writes. Every call but the plain accessors is collective.
class Run {
 public:
  /// Resumes from the newest sound checkpoint, if there is one, and resolves the settings.
  Run(Cluster& cluster, const TrainOptions& options, const StoreIndex& store,
      const DeviceTraits& device);

  /// Takes the folder for a new run. Until now, nothing has been written.
  void begin();

  [[nodiscard]] bool is_trained() const;
  [[nodiscard]] bool was_finished() const { return was_finished_; }
  [[nodiscard]] Model model() const;
  [[nodiscard]] const std::vector<std::size_t>& training_cases() const { return training_cases_; }
  [[nodiscard]] const std::vector<std::size_t>& validation_cases() const {
    return validation_cases_;
  }
  [[nodiscard]] const std::optional<Findings>& findings() const { return findings_; }

  /// What ranks agree on between steps. Each says what it sees; rank 0's clock decides.
  struct Vote {
    enum class Stop : std::uint8_t { no, signal, stop_after, allocation };
    Stop stop = Stop::no;
    bool checkpoint_due = false;
    bool write_failed = false;
  };
  [[nodiscard]] Vote vote();
  /// Throws if a write has failed; otherwise returns the strongest of each opinion.
  Vote agree(std::span<const Vote> votes);
  static std::string reason(Vote::Stop stop);

  /// In the background, with results.h5.
  void save_checkpoint();
  /// Not collective. About every 30 seconds, if the disk keeps up.
  void refresh_results(std::size_t complete_steps);
  void save_results(std::size_t complete_steps);
  void save_model();
  /// Adds a validation to the curve, and saves the model as the best if it is.
  void record(double curve_score, Findings findings);
  void save_end();
  /// Waits until all is on disk.
  void flush();
  /// Also refuses to end well while the backup is behind.
  void close();

  Checkpoint state;

 private:
  void take_lock();
  void check_disk() const;
  std::optional<Checkpoint> open_folder();
  void select_cases();
  void write(const std::function<std::vector<RunFile>()>& make_files);
  [[nodiscard]] std::vector<RunFile> results_files(std::size_t complete_steps,
                                                   bool is_final = false);

  Cluster& cluster_;
  const TrainOptions& options_;
  const StoreIndex& store_;
  RunFolder folder_;
  std::vector<std::size_t> training_cases_;
  std::vector<std::size_t> validation_cases_;
  std::optional<Findings> findings_;  ///< of the latest validation
  bool was_finished_ = false;
  bool is_changed_ = false;
  bool backup_is_behind_ = false;
  Stopwatch since_start_;
  Stopwatch since_checkpoint_;
  Stopwatch since_results_;
  std::unique_ptr<FolderLock> lock_;
  std::unique_ptr<Backup> backup_;
  std::unique_ptr<BackgroundWriter> writer_;
};

}  // namespace voxtrain
