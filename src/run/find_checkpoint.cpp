#include "voxtrain/base/log.hpp"
#include "voxtrain/model/model.hpp"
#include "voxtrain/run/run_files.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

bool has_sound_end(const RunFolder& folder) try {
  if (!std::filesystem::exists(folder.summary())) return false;
  read_model(folder.model());
  read_results(folder.results());
  return true;
} catch (const Error&) {
  return false;
}

std::optional<Checkpoint> find_checkpoint(const RunFolder& folder) {
  std::vector<std::string> faults;
  for (const Path& file : {folder.checkpoint(), folder.previous_checkpoint()}) {
    if (!std::filesystem::exists(file)) continue;
    Checkpoint state;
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
      const Path kept = folder.path / "checkpoint.damaged.h5";
      std::filesystem::rename(folder.checkpoint(), kept);
      warn(faults.front(), "\nit is now ", kept.string(),
           "; going back to the previous checkpoint, of step ", state.history.size());
    }
    return state;
  }
  if (has_sound_end(folder)) {
    Results results = read_results(folder.results());
    return Checkpoint{std::move(results.settings), std::move(results.history)};
  }
  require(
      faults.empty(), join(faults, "\n"),
      "\nThere is no sound checkpoint to resume from; to start again, choose another run folder.");
  for (const Path& file : {folder.model(), folder.summary(), folder.scores(), folder.lesions(),
                           folder.path / index_name}) {
    require(!std::filesystem::exists(file), folder.path.string(), ": holds ",
            file.filename().string(), " but no checkpoint; choose another run folder");
  }
  if (std::filesystem::exists(folder.results()))
    read_results(folder.results());  // refuses another program's file
  for (const Path& file : {folder.best(), folder.report()}) {
    require(!std::filesystem::exists(file) || std::filesystem::exists(folder.results()),
            folder.path.string(), ": holds ", file.filename().string(),
            ", which a run there would replace; choose another run folder");
  }
  return std::nullopt;
}

}  // namespace voxtrain
