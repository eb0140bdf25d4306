#include "run.hpp"

#include <algorithm>

#include "lineage.hpp"
#include "starting.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/launcher.hpp"
#include "voxtrain/infer/score_files.hpp"

namespace voxtrain {
namespace {

constexpr double results_interval = 30;
/// Time to finish a step and write a checkpoint.
constexpr double allocation_margin = 120;

}  // namespace

Run::Run(Cluster& cluster, const TrainOptions& options, const StoreIndex& store,
         const DeviceTraits& device)
    : cluster_(cluster), options_(options), store_(store), folder_{options.run} {
  const Bytes image = cluster.from_root([&] {
    const std::optional<Checkpoint> found = open_folder();
    return found ? checkpoint_image(*found) : Bytes();
  });
  if (image.empty()) state = new_run(cluster, options, store, device);
  cluster.together([&] {
    if (!image.empty()) {
      state = checkpoint_from(image, folder_.checkpoint());
      if (!state.lineage) state.lineage = lineage_from(state.settings, store);
      is_changed_ = apply_choices(state, options, store);
    }
    select_cases();
  });
  cluster.on_root([&] { was_finished_ = !is_changed_ && is_trained() && has_sound_end(folder_); });
  cluster.broadcast(std::as_writable_bytes(std::span(&was_finished_, 1)));
}

void Run::take_lock() {
  lock_ = std::make_unique<FolderLock>(folder_.path);
  if (!options_.backup.empty())
    backup_ = std::make_unique<Backup>(options_.backup, folder_, options_.choices.fold,
                                       cluster_.deadline());
  writer_ = std::make_unique<BackgroundWriter>(*lock_, backup_.get());
}

std::optional<Checkpoint> Run::open_folder() {
  if (!std::filesystem::exists(folder_.path) && options_.backup.empty()) return std::nullopt;
  take_lock();

  std::optional<Checkpoint> found = find_checkpoint(folder_);
  // The final validation comes after the last checkpoint.
  if (found && has_sound_end(folder_)) found->curve = read_results(folder_.results()).curve;
  if (found) {
    Curve& curve = found->curve;
    curve.steps.erase(std::ranges::upper_bound(curve.steps, std::ssize(found->history)),
                      curve.steps.end());
    curve.scores.resize(curve.steps.size());
  }
  return found;
}

void Run::select_cases() {
  const int fold = state.settings.fold;
  const std::uint32_t bit = fold == all_folds ? 0 : 1U << static_cast<unsigned>(fold);
  training_cases_ = training_rows(store_, fold);
  for (std::size_t index = 0; index < store_.rows.size(); ++index) {
    if ((store_.rows[index].validates_in & bit) != 0) validation_cases_.push_back(index);
  }
  Lineage lineage = state.lineage.value_or(Lineage());
  lineage.add(lineage_of(store_, fold));
  state.lineage = std::move(lineage);
  require(!training_cases_.empty(), store_.folder.string(), ": fold ", fold,
          " has no case to train on; give --fold all");
}

void Run::begin() {
  cluster_.on_root([&] {
    if (!lock_) {
      take_lock();
      require(!find_checkpoint(folder_), folder_.path.string(),
              ": another job has just written it; run the command again");
    }
    for (const Path& outdated : {folder_.summary(), folder_.scores(), folder_.report()}) {
      if (std::filesystem::remove(outdated) && backup_) backup_->mark(outdated);
    }
    // What was learnt or chosen under other settings must not be served as this run's.
    const auto retire = [&](const Path& file) {
      set_aside(file);
      if (backup_) backup_->mark(file);
    };
    if (!is_trained()) retire(folder_.model());
    if (state.curve.steps.empty()) retire(folder_.best());
  });
  // At once, so that no later file is of other settings than these, or in a folder that seems to
  // be nobody's.
  if (is_changed_) save_checkpoint();
  if (state.history.empty()) save_results(0);
  since_checkpoint_.lap();
}

bool Run::is_trained() const {
  return !state.history.empty() &&
         state.settings.length.fraction(std::ssize(state.history), state.history.back().seconds) >=
             1;
}

Model Run::model() const {
  Model model{store_.plan, state.learnt.parameters,
              store_.fingerprints.norms(store_.fingerprints.layout.of_scan()),
              state.lineage.value_or(Lineage::unknown())};
  model.plan.network = state.settings.network;
  model.plan.mirror_axes = state.settings.recipe.augmentation.mirror;
  if (findings_) model.plan.keep_largest = findings_->keep_largest;
  return model;
}

Run::Vote Run::vote() {
  Vote vote;
  if (stop_signal() != 0) {
    vote.stop = Vote::Stop::signal;
  } else if (options_.stop_after_seconds &&
             since_start_.seconds() >= *options_.stop_after_seconds) {
    vote.stop = Vote::Stop::stop_after;
  } else if (const auto left = allocation_seconds_left();
             left && *left < std::min(allocation_margin, since_start_.seconds())) {
    vote.stop = Vote::Stop::allocation;
  }
  if (cluster_.is_root()) {
    const double interval = options_.checkpoint_every.seconds;
    vote.checkpoint_due =
        interval > 0 && since_checkpoint_.seconds() >= interval && !writer_->is_busy();
    check_disk();
    vote.write_failed = writer_->has_failed();
    const auto failure = backup_ ? backup_->failure() : std::nullopt;
    if (!std::exchange(backup_is_behind_, failure.has_value()) && failure)
      warn("the backup is behind, and will be tried again: ", *failure);
  }
  return vote;
}

Run::Vote Run::agree(std::span<const Vote> votes) {
  if (votes.front().write_failed) flush();
  return {.stop = std::ranges::max(votes, {}, &Vote::stop).stop,
          .checkpoint_due = votes.front().checkpoint_due};
}

std::string Run::reason(Vote::Stop stop) {
  if (stop == Vote::Stop::signal) return "on a signal";
  return stop == Vote::Stop::allocation ? "near the end of the allocation" : "as asked";
}

void Run::write(const std::function<std::vector<RunFile>()>& make_files) {
  flush();
  cluster_.on_root([&] { writer_->start(make_files()); });
}

void Run::check_disk() const {
  if (writer_->busy_seconds() <= cluster_.deadline()) return;
  // Not an exception, whose unwinding would wait for the writer.
  cluster_.abort(concat(folder_.path.string(), ": a write has not ended in ",
                        show_seconds(cluster_.deadline()),
                        "; check the file system, or raise --deadline"));
}

void Run::flush() {
  cluster_.on_root([&] {
    // A slow disk is no reason for the others to think this rank dead.
    for (; writer_->is_busy(); std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      cluster_.progress();
      check_disk();
    }
    writer_->finish();
  });
}

void Run::close() {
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

std::vector<RunFile> Run::results_files(std::size_t complete_steps, bool is_final) {
  since_results_.lap();
  Results results{state.settings,
                  options_.provenance,
                  {state.history.data(), state.history.data() + complete_steps},
                  {},
                  state.curve,
                  findings_,
                  is_final,
                  store_.warnings};
  for (const std::size_t index : validation_cases_)
    results.validation_cases.push_back(store_.names[index]);
  std::vector<RunFile> files{{folder_.results(), results_image(results)}};
  if (options_.on_results)
    std::ranges::move(options_.on_results(results), std::back_inserter(files));
  if (is_final && findings_)
    files.push_back({folder_.scores(), bytes_of(csv_of(findings_->scores))});
  if (is_final) files.push_back({folder_.summary(), bytes_of(summary_text(results))});
  return files;
}

void Run::save_checkpoint() {
  write([&] {
    std::vector<RunFile> files = results_files(state.history.size());
    files.insert(files.begin(),
                 {folder_.checkpoint(), checkpoint_image(state), folder_.previous_checkpoint()});
    return files;
  });
  since_checkpoint_.lap();
}

void Run::refresh_results(std::size_t complete_steps) {
  if (cluster_.is_root() && since_results_.seconds() >= results_interval && !writer_->is_busy())
    writer_->start(results_files(complete_steps));
}

void Run::save_results(std::size_t complete_steps) {
  write([&] { return results_files(complete_steps); });
}

void Run::save_model() {
  write([&] { return std::vector<RunFile>{{folder_.model(), model_image(model())}}; });
}

void Run::record(double curve_score, Findings findings) {
  Curve& curve = state.curve;
  if (curve.steps.empty() || curve.steps.back() != std::ssize(state.history))
    curve.steps.push_back(std::ssize(state.history));
  curve.scores.resize(curve.steps.size());
  curve.scores.back() = curve_score;
  findings_ = std::move(findings);
  if (curve.best() + 1 == curve.scores.size())
    write([&] { return std::vector<RunFile>{{folder_.best(), model_image(model())}}; });
}

void Run::save_end() {
  if (findings_ && !findings_->keep_largest.empty()) save_model();
  write([&] { return results_files(state.history.size(), true); });
}

}  // namespace voxtrain
