#include "voxtrain/run/backup.hpp"

#include <random>
#include "voxtrain/base/log.hpp"
#include "voxtrain/model/model.hpp"

namespace voxtrain {
namespace {

constexpr const char* marker = ".voxtrain-backup";

/// Empty if the folder has no sound checkpoint.
History history_in(const RunFolder& folder) {
  for (const Path& file : {folder.checkpoint(), folder.previous_checkpoint()}) {
    try {
      return read_checkpoint(file).history;
    } catch (const h5::NewerFormat&) {
      throw;
    } catch (const Error&) {
      continue;
    }
  }
  return std::filesystem::exists(folder.summary()) ? read_results(folder.results()).history
                                                   : History();
}

/// Why `content` must not be copied as that file of a run, if it must not. Only HDF5 files have
/// checksums, and the others are made from them.
std::optional<std::string> damage_in(const Bytes& content, const Path& file) try {
  const RunFolder folder{file.parent_path()};
  if (file == folder.checkpoint()) checkpoint_from(content, file);
  if (file == folder.results()) results_from(content, file);
  if (file == folder.model() || file == folder.best()) model_from(content, file);
  return std::nullopt;
} catch (const h5::NewerFormat&) {
  throw;
} catch (const Error& error) {
  const std::string message = error.what();
  return message.substr(0, message.rfind("; "));
}

}  // namespace

Backup::Backup(const Path& place, RunFolder folder, std::optional<int> fold,
               double deadline_seconds)
    : place_(place),
      folder_(std::move(folder)),
      local_(open_storage(folder_.path, 0)),
      remote_(open_storage(place, deadline_seconds)),
      claim_(bytes_of(
          concat("A backup of a voxtrain run, written by job ", std::random_device()(), ".\n"))) {
  std::error_code absent;
  require(!std::filesystem::equivalent(place, folder_.path, absent), place.string(),
          ": is the run folder itself; give --backup-to another place");
  const auto theirs = remote_->list();
  const bool is_a_run = theirs.contains(folder_.checkpoint().filename()) || remote_->fetch(marker);
  for (const std::string& name : names())
    require(is_a_run || !theirs.contains(name), place.string(), ": holds ", name,
            " but is no backup; give --backup-to an empty place");
  const bool was_restored = restore_if_further(fold, theirs.contains(folder_.summary().filename()));
  // Better to hear now than at a checkpoint that files there cannot be made, or cannot be replaced.
  for (int time = 0; time < 2; ++time) remote_->put(marker, claim_);
  for (const std::string& name : names()) {
    const std::optional<Bytes> content = was_restored ? std::nullopt : local_->fetch(name);
    if (!content) continue;
    if (const auto damage = damage_in(*content, folder_.path / name)) {
      warn(*damage, "; it is not copied to ", place.string(), ", which may have a sound one");
    } else {
      mark(name);
    }
  }
  if (theirs.contains(folder_.summary().filename()) && !was_restored) mark(folder_.summary());
  thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

std::vector<std::string> Backup::names() const {
  std::vector<std::string> names;
  for (const Path& file :
       {folder_.best(), folder_.checkpoint(), folder_.model(), folder_.results(), folder_.scores(),
        folder_.lesions(), folder_.report(), folder_.summary()})
    names.push_back(file.filename());
  return names;
}

Checkpoint Backup::outline_of_backup() const {
  const Path file = RunFolder{place_}.results();
  const std::optional<Bytes> image = remote_->fetch(file.filename());
  if (!image || damage_in(*image, file)) return {};
  Results results = results_from(*image, file);
  return {std::move(results.settings), std::move(results.history)};
}

bool Backup::restore_if_further(std::optional<int> fold, bool is_finished) {
  const std::string checkpoint = folder_.checkpoint().filename();
  const std::optional<Bytes> image = remote_->fetch(checkpoint);
  if (!image) return false;
  const History near = history_in(folder_);
  const auto damage = near.empty() ? std::nullopt : damage_in(*image, place_ / checkpoint);
  const Checkpoint far =
      damage ? outline_of_backup() : checkpoint_from(*image, place_ / checkpoint);
  // No two runs take exactly as long over their first step.
  const bool is_same = near.empty() || far.history.empty()
                           ? damage || fold.value_or(far.settings.fold) == far.settings.fold
                           : near.front().seconds == far.history.front().seconds;
  require(is_same, place_.string(), ": is the backup of another run than ", folder_.path.string(),
          "; give each run and fold its own --backup-to");
  if (std::pair(far.history.size(), is_finished) <=
      std::pair(near.size(), std::filesystem::exists(folder_.summary()))) {
    if (damage) warn(*damage, "; the run's own will replace it");
    return false;
  }
  if (damage && !is_finished) {
    warn(*damage, "; going on from the run's own, of step ", near.size());
    return false;
  }

  remove_quietly(folder_.summary());
  bool is_whole = true;
  for (const std::string& name : names()) {
    if (name == checkpoint || name == folder_.summary().filename()) continue;
    const std::optional<Bytes> content = remote_->fetch(name);
    const auto fault = content ? damage_in(*content, place_ / name) : std::nullopt;
    if (fault) warn(*fault, "; it is not restored");
    is_whole = is_whole && (!fault || name == folder_.best().filename());
    if (content && !fault) {
      local_->put(name, *content);
    } else if (name == folder_.model().filename() || name == folder_.best().filename()) {
      set_aside(folder_.path / name);
    }
  }
  // Until the checkpoint is here, a restore that is cut short is simply done again.
  if (!damage) {
    write_atomically(folder_.checkpoint(), *image, folder_.previous_checkpoint());
  } else if (is_whole) {
    warn(*damage, "; the finished run is restored without it");
    for (const Path& earlier : {folder_.previous_checkpoint(), folder_.checkpoint()})
      std::filesystem::remove(earlier);
  }
  if (const auto summary = remote_->fetch(folder_.summary().filename()); summary && is_whole)
    local_->put(folder_.summary().filename(), *summary);
  note("restored the run from ", place_.string());
  return true;
}

void Backup::mark(const Path& file) {
  const std::scoped_lock lock(mutex_);
  stale_.insert(file.filename());
  is_wanted_ = true;
  changed_.notify_all();
}

void Backup::retry() {
  const std::scoped_lock lock(mutex_);
  is_wanted_ = !stale_.empty();
  changed_.notify_all();
}

bool Backup::is_busy() const {
  const std::scoped_lock lock(mutex_);
  return is_wanted_ || is_copying_;
}

std::optional<std::string> Backup::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void Backup::copy(const std::set<std::string>& files) const {
  // The job that started last has the place, so that two never write it in turn.
  require(remote_->fetch(marker).value_or(claim_) == claim_, place_.string(),
          ": another job has since taken it for its backup; give each run and fold its own "
          "--backup-to");
  const std::string summary = folder_.summary().filename();
  // A run that goes on is no longer finished, and that must be known first.
  if (files.contains(summary) && !std::filesystem::exists(folder_.summary()))
    remote_->remove(summary);
  for (const std::string& name : names()) {
    if (!files.contains(name)) continue;
    if (const auto content = local_->fetch(name)) {
      remote_->put(name, *content);
    } else if (name != folder_.checkpoint().filename()) {
      remote_->remove(name);
    }
  }
}

void Backup::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return is_wanted_; })) {
    std::set<std::string> files = std::exchange(stale_, {});
    is_wanted_ = false;
    is_copying_ = true;
    lock.unlock();
    std::optional<std::string> failure;
    try {
      copy(files);
    } catch (const std::exception& error) {
      failure = error.what();
    }
    lock.lock();
    if (failure) stale_.merge(files);
    failure_ = failure;
    is_copying_ = false;
  }
}

}  // namespace voxtrain
