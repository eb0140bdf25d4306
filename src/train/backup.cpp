#include "voxtrain/train/backup.hpp"

namespace voxtrain {
namespace {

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

}  // namespace

Backup::Backup(const Path& place, RunFolder folder, double deadline_seconds)
    : place_(place),
      folder_(std::move(folder)),
      local_(open_storage(folder_.path, 0)),
      remote_(open_storage(place, deadline_seconds)) {
  std::error_code absent;
  require(!std::filesystem::equivalent(place, folder_.path, absent), place.string(),
          ": is the run folder itself; give --backup-to another place");
}

std::vector<std::string> Backup::names() const {
  std::vector<std::string> names;
  for (const Path& file : {folder_.checkpoint(), folder_.best(), folder_.model(), folder_.results(),
                           folder_.scores(), folder_.report(), folder_.summary()})
    names.push_back(file.filename());
  return names;
}

bool Backup::reconcile() {
  const auto theirs = remote_->list();
  const auto ours = local_->list();
  const std::string checkpoint = folder_.checkpoint().filename();
  for (const std::string& other : {std::string(index_name), folder_.model().filename().string()}) {
    require(theirs.contains(checkpoint) || !theirs.contains(other) || ours.contains(other),
            place_.string(), ": holds ", other,
            " but no checkpoint; give --backup-to an empty place");
  }
  if (const std::optional<Bytes> image = remote_->fetch(checkpoint)) {
    const History far = checkpoint_from(*image, place_ / checkpoint).history;
    const History near = history_in(folder_);
    // No two runs take exactly as long over their first step.
    require(near.empty() || far.empty() || near.front().seconds == far.front().seconds,
            place_.string(), ": is the backup of another run than ", folder_.path.string(),
            "; give --backup-to another place, or an empty run folder to go on from that one");
    const std::string summary = folder_.summary().filename();
    if (std::pair(far.size(), theirs.contains(summary)) >
        std::pair(near.size(), ours.contains(summary))) {
      restore(*image);
      return true;
    }
  }
  for (const std::string& name : names()) {
    if (ours.contains(name) || theirs.contains(name)) stale_.insert(name);
  }
  // Better to hear of a bucket that cannot be written now than at the first checkpoint.
  remote_->put(".voxtrain-backup", bytes_of("A backup of a voxtrain run.\n"));
  if (const auto failure = catch_up()) fail(*failure);
  return false;
}

void Backup::restore(const Bytes& checkpoint) {
  remove_quietly(folder_.summary());
  write_atomically(folder_.checkpoint(), checkpoint, folder_.previous_checkpoint());
  for (const std::string& name : names()) {
    if (name == folder_.checkpoint().filename()) continue;
    if (const auto content = remote_->fetch(name)) local_->put(name, *content);
  }
}

std::optional<std::string> Backup::catch_up() try {
  const std::string summary = folder_.summary().filename();
  // A run that goes on is no longer finished, and that must be known first.
  if (stale_.contains(summary) && !std::filesystem::exists(folder_.summary()))
    remote_->remove(summary);
  for (const std::string& name : names()) {
    if (!stale_.contains(name)) continue;
    if (const auto content = local_->fetch(name)) {
      remote_->put(name, *content);
    } else if (name != folder_.checkpoint().filename()) {
      remote_->remove(name);
    }
    stale_.erase(name);
  }
  return std::nullopt;
} catch (const Error& error) {
  return error.what();
}

}  // namespace voxtrain
