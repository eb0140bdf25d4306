#include <algorithm>

#include "run_writer.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/report/page.hpp"
#include "voxtrain/scores/lesion_scores.hpp"
#include "voxtrain/scores/score_files.hpp"

namespace voxtrain {

void RunWriter::take_lock() {
  lock_ = std::make_unique<FolderLock>(folder_.path);
  if (!options_.backup.empty())
    backup_ = std::make_unique<Backup>(options_.backup, folder_, options_.choices.fold,
                                       cluster_.deadline());
  writer_ = std::make_unique<BackgroundWriter>(*lock_, backup_.get());
}

std::optional<Checkpoint> RunWriter::open_folder() {
  if (!std::filesystem::exists(folder_.path) && options_.backup.empty()) return std::nullopt;
  take_lock();

  std::optional<Checkpoint> found = find_checkpoint(folder_);
  if (!found) return std::nullopt;
  Curve& curve = found->curve;
  // The final validation comes after the last checkpoint.
  if (has_sound_end(folder_)) curve = read_results(folder_.results()).curve;
  curve.steps.erase(std::ranges::upper_bound(curve.steps, std::ssize(found->history)),
                    curve.steps.end());
  curve.scores.resize(curve.steps.size());
  return found;
}

std::optional<Checkpoint> RunWriter::open() {
  const Bytes bytes = cluster_.from_root([&] {
    const std::optional<Checkpoint> found = open_folder();
    return found ? checkpoint_bytes(*found) : Bytes();
  });
  if (bytes.empty()) return std::nullopt;
  return cluster_.together([&] { return checkpoint_from(bytes, folder_.checkpoint()); });
}

bool RunWriter::has_end_of(const Run& run) {
  bool has_end = false;
  cluster_.on_root(
      [&] { has_end = !run.is_changed && run.is_trained() && has_sound_end(folder_); });
  cluster_.broadcast(std::as_writable_bytes(std::span(&has_end, 1)));
  return has_end;
}

bool RunWriter::has_snapshots() {
  bool has_some = false;
  cluster_.on_root([&] {
    has_some = !read_results(folder_.results()).evaluation.value_or(Evaluation()).snapshots.empty();
  });
  cluster_.broadcast(std::as_writable_bytes(std::span(&has_some, 1)));
  return has_some;
}

void RunWriter::update_best(const PostProcessing& post) {
  write([&]() -> std::vector<RunFile> {
    if (!std::filesystem::exists(folder_.best())) return {};
    Model best = read_model(folder_.best());
    if (std::exchange(best.plan.post, post) == post) return {};
    return {{folder_.best(), model_bytes(best)}};
  });
}

void RunWriter::begin(const Run& run) {
  cluster_.on_root([&] {
    if (!lock_) {
      take_lock();
      require(!find_checkpoint(folder_), folder_.path.string(),
              ": another job has just written it; run the command again");
    }
    for (const Path& outdated :
         {folder_.summary(), folder_.scores(), folder_.lesions(), folder_.report()}) {
      if (std::filesystem::remove(outdated) && backup_) backup_->mark(outdated);
    }
    // What was learnt or chosen under other settings must not be served as this run's.
    const auto retire = [&](const Path& file) {
      set_aside(file);
      if (backup_) backup_->mark(file);
    };
    if (!run.is_trained()) retire(folder_.model());
    if (run.state.curve.steps.empty()) retire(folder_.best());
  });
  // At once, so that no later file is of other settings than these, or in a folder that seems to
  // be nobody's.
  if (run.is_changed) {
    update_best(run.state.settings.post);
    save_checkpoint(run);
  }
  if (run.state.history.empty()) save_results(run, 0);
  since_checkpoint_.lap();
}

RunWriter::Status RunWriter::status() {
  if (!cluster_.is_root()) return {};
  check_disk();
  const auto failure = backup_ ? backup_->failure() : std::nullopt;
  if (!std::exchange(backup_is_behind_, failure.has_value()) && failure)
    warn("the backup is behind, and will be tried again: ", *failure);
  const double interval = options_.checkpoint_every.seconds;
  return {interval > 0 && since_checkpoint_.seconds() >= interval && !writer_->is_busy(),
          writer_->has_failed()};
}

void RunWriter::write(const std::function<std::vector<RunFile>()>& make_files) {
  flush();
  cluster_.on_root([&] { writer_->start(make_files()); });
}

void RunWriter::check_disk() const {
  if (writer_->busy_seconds() <= cluster_.deadline()) return;
  // Not an exception, whose unwinding would wait for the writer.
  cluster_.abort(concat(folder_.path.string(), ": a write has not ended in ",
                        show_seconds(cluster_.deadline()),
                        "; check the file system, or raise --deadline"));
}

void RunWriter::flush() {
  cluster_.on_root([&] {
    // A slow disk is no reason for the others to think this rank dead.
    for (; writer_->is_busy(); std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      cluster_.progress();
      check_disk();
    }
    writer_->finish();
  });
}

void RunWriter::close() {
  flush();
  cluster_.on_root([&] {
    if (!backup_) return;
    backup_->retry();
    // A bucket gives up by itself, and the watchdog ends a copy to a folder that hangs.
    for (; backup_->is_busy(); std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
      if (is_remote(options_.backup)) cluster_.progress();
    }
    if (const auto failure = backup_->failure())
      fail(*failure, "\nThe run is safe in ", folder_.path.string(),
           ", but its backup is behind; run the same command again.");
  });
}

std::vector<RunFile> RunWriter::results_files(const Run& run, std::size_t complete_steps,
                                              bool is_final) {
  since_results_.lap();
  Results results = run.results(complete_steps, is_final);
  results.provenance = options_.provenance;
  std::vector<RunFile> files{{folder_.results(), results_bytes(results)}};
  events_.add(results);
  if (results.is_final)
    files.push_back({folder_.report(), bytes_of(report_page(folder_.name(), results))});
  if (is_final && run.evaluation)
    files.push_back({folder_.scores(), bytes_of(csv_of(run.evaluation->scores))});
  if (is_final && run.evaluation && !run.evaluation->scores.lesion_labels.empty())
    files.push_back({folder_.lesions(), bytes_of(lesion_csv_of(run.evaluation->scores))});
  if (is_final) files.push_back({folder_.summary(), bytes_of(summary_text(results))});
  return files;
}

void RunWriter::save_checkpoint(const Run& run) {
  write([&] {
    std::vector<RunFile> files = results_files(run, run.state.history.size());
    files.insert(files.begin(), {folder_.checkpoint(), checkpoint_bytes(run.state),
                                 folder_.previous_checkpoint()});
    return files;
  });
  since_checkpoint_.lap();
}

void RunWriter::save_results(const Run& run, std::size_t complete_steps) {
  write([&] { return results_files(run, complete_steps); });
}

void RunWriter::refresh_results(const Run& run, std::size_t complete_steps) {
  // The other ranks wait for this, and the intervals of many scores can take seconds.
  const double interval = std::max(30.0, 100 * refresh_seconds_);
  if (!cluster_.is_root() || since_results_.seconds() < interval || writer_->is_busy()) return;
  writer_->start(results_files(run, complete_steps));
  refresh_seconds_ = since_results_.seconds();
}

void RunWriter::save_model(const Run& run) {
  write([&] { return std::vector<RunFile>{{folder_.model(), model_bytes(run.model())}}; });
}

void RunWriter::save_best(const Run& run) {
  write([&] { return std::vector<RunFile>{{folder_.best(), model_bytes(run.model())}}; });
}

void RunWriter::save_end(const Run& run) {
  write([&] { return results_files(run, run.state.history.size(), true); });
}

}  // namespace voxtrain
