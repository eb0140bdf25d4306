#include "run.hpp"

#include <algorithm>

#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/launcher.hpp"

namespace voxtrain {
namespace {

constexpr double results_interval = 30;
/// Time to finish a step and write a checkpoint.
constexpr double allocation_margin = 120;

}  // namespace

Run::Run(Cluster& cluster, const TrainOptions& options, const StoreIndex& store, bool on_gpus)
    : cluster_(cluster), options_(options), store_(store), folder_{options.run} {
  std::string checkpoint;
  cluster.on_root([&] {
    if (!std::filesystem::exists(folder_.path)) return;
    take_lock();
    checkpoint = choose_checkpoint().string();
  });
  cluster.share(checkpoint);
  cluster.together([&] {
    if (checkpoint.empty()) {
      state.settings = resolve_settings(options.choices, store, cluster.size(), on_gpus);
    } else {
      resume_from(checkpoint);
    }
    select_cases();
  });
  cluster.on_root([&] { was_finished_ = !is_changed_ && is_trained() && has_sound_end(); });
  cluster.broadcast(std::as_writable_bytes(std::span(&was_finished_, 1)));
}

bool Run::has_sound_end() const try {
  read_model(folder_.model());
  read_results(folder_.results());
  return std::filesystem::exists(folder_.summary());
} catch (const Error&) {
  return false;
}

void Run::take_lock() {
  lock_ = std::make_unique<FolderLock>(folder_.path);
  writer_ = std::make_unique<BackgroundWriter>(*lock_);
}

Path Run::choose_checkpoint() {
  std::vector<std::string> faults;
  for (const Path& file : {folder_.checkpoint(), folder_.previous_checkpoint()}) {
    if (!std::filesystem::exists(file)) continue;
    try {
      state = read_checkpoint(file);
    } catch (const h5::NewerFormat&) {
      throw;
    } catch (const Error& error) {
      faults.emplace_back(error.what());
      continue;
    }
    if (!faults.empty()) {
      // Out of the way, or the next checkpoint would push it over the good one.
      const Path kept = folder_.path / "checkpoint.damaged.h5";
      std::filesystem::rename(folder_.checkpoint(), kept);
      warn(faults.front(), "\nit is now ", kept.string(),
           "; going back to the previous checkpoint, of step ", state.history.size());
    }
    return file;
  }
  if (has_sound_end()) return folder_.results();  // a finished run needs no checkpoint
  require(
      faults.empty(), join(faults, "\n"),
      "\nThere is no sound checkpoint to resume from; to start again, choose another run folder.");
  for (const Path& file : {folder_.model(), folder_.summary(), index_path(folder_.path)}) {
    require(!std::filesystem::exists(file), folder_.path.string(), ": holds ",
            file.filename().string(), " but no checkpoint; choose another run folder");
  }
  if (std::filesystem::exists(folder_.results()))
    read_results(folder_.results());  // refuses another program's file
  return {};
}

void Run::resume_from(const Path& checkpoint) {
  const bool has_weights = checkpoint != folder_.results();
  if (!has_weights) {
    Results results = read_results(checkpoint);
    state = {std::move(results.settings), std::move(results.history)};
  } else if (!cluster_.is_root()) {
    state = read_checkpoint(checkpoint);
  }
  const Settings wanted = resume_settings(state.settings, options_.choices, store_);
  const std::vector<std::string> changes = differences(wanted, state.settings);
  is_changed_ = !changes.empty();
  if (!is_changed_) return;
  require(options_.accept_changes, folder_.path.string(), ": was started with other settings:\n  ",
          join(changes, "\n  "),
          "\nChoose another run folder, or give --accept-changes to go on from its checkpoint with "
          "these.");
  require(has_weights, folder_.path.string(),
          ": is finished, and has no sound checkpoint to go on from; choose another run folder");
  warn("going on with changed settings:\n  ", join(changes, "\n  "));
  const bool has_steps_left =
      wanted.length.fraction(std::ssize(state.history),
                             state.history.empty() ? 0 : state.history.back().seconds) < 1;
  Settings cut_short = state.settings;
  cut_short.length = wanted.length;
  require(has_steps_left || differences(wanted, cut_short).empty(), folder_.path.string(),
          ": has no steps left to train with these changes; give more --steps, or choose another "
          "run folder");
  if (wanted.recipe.optimiser.kind != state.settings.recipe.optimiser.kind)
    state.learnt = {.parameters = std::move(state.learnt.parameters)};
  state.settings = wanted;
  state.validation = {};
}

void Run::select_cases() {
  const int fold = state.settings.fold;
  const std::uint32_t bit = fold == all_folds ? 0 : 1U << static_cast<unsigned>(fold);
  for (std::size_t index = 0; index < store_.rows.size(); ++index) {
    if (fold == all_folds || (store_.rows[index].trains_in & bit) != 0)
      training_cases_.push_back(index);
    if ((store_.rows[index].validates_in & bit) != 0) validation_cases_.push_back(index);
  }
  require(!training_cases_.empty(), store_.folder.string(), ": fold ", fold,
          " has no case to train on; give --fold all");
}

void Run::begin() {
  cluster_.on_root([&] {
    if (!lock_) {
      take_lock();
      require(choose_checkpoint().empty(), folder_.path.string(),
              ": another job has just written it; run the command again");
    }
    std::filesystem::remove(folder_.summary());
    // A run that is being extended must not serve its old model as if it were the new one.
    if (!is_trained() && std::filesystem::exists(folder_.model()))
      std::filesystem::rename(folder_.model(), folder_.path / "model.previous.h5");
  });
  if (is_changed_ && is_trained()) save_checkpoint();  // no step will record the change
  since_checkpoint_.lap();
}

bool Run::is_trained() const {
  return !state.history.empty() &&
         state.settings.length.fraction(std::ssize(state.history), state.history.back().seconds) >=
             1;
}

Model Run::model() const {
  Model model{store_.plan, state.learnt.parameters};
  model.plan.network = state.settings.network;
  model.plan.mirror_axes = state.settings.recipe.augmentation.mirror;
  return model;
}

std::vector<std::string> Run::validation_names() const {
  std::vector<std::string> names(validation_cases_.size());
  std::ranges::transform(validation_cases_, names.begin(),
                         [&](std::size_t index) { return store_.names[index]; });
  return names;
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

void Run::write(const std::function<std::vector<BackgroundWriter::Job>()>& make_jobs) {
  flush();
  cluster_.on_root([&] { writer_->start(make_jobs()); });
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

BackgroundWriter::Job Run::results_job(const History& history, const Scores* scores) {
  since_results_.lap();
  return {folder_.results(),
          results_image(state.settings, options_.provenance, history, validation_names(), scores)};
}

void Run::save_checkpoint() {
  write([&] {
    std::vector<BackgroundWriter::Job> jobs;
    jobs.push_back({folder_.checkpoint(), checkpoint_image(state), folder_.previous_checkpoint()});
    jobs.push_back(results_job(state.history, nullptr));
    return jobs;
  });
  since_checkpoint_.lap();
}

void Run::refresh_results(std::size_t complete_steps) {
  if (!cluster_.is_root() || since_results_.seconds() < results_interval || writer_->is_busy())
    return;
  writer_->start(
      {results_job(History(state.history.data(), state.history.data() + complete_steps), nullptr)});
}

void Run::save_results(std::size_t complete_steps) {
  write([&] {
    return std::vector{
        results_job(History(state.history.data(), state.history.data() + complete_steps), nullptr)};
  });
}

void Run::save_model() {
  write(
      [&] { return std::vector<BackgroundWriter::Job>{{folder_.model(), model_image(model())}}; });
}

void Run::save_end(const Scores* scores) {
  write([&] {
    const std::string summary = summary_text(state.history, scores);
    const auto bytes = std::as_bytes(std::span(summary));
    return std::vector{results_job(state.history, scores),
                       {folder_.summary(), {bytes.begin(), bytes.end()}}};
  });
}

}  // namespace voxtrain
