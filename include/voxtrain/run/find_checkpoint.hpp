// What a run folder holds.
#pragma once

#include "voxtrain/run/run_files.hpp"

namespace voxtrain {

/// Whether the folder has all that a finished run leaves.
bool has_sound_end(const RunFolder& folder);

/// The newest sound checkpoint; or of a finished run that has none, its history without weights; or
/// nothing, for a new run. Refuses a folder that holds something else.
std::optional<Checkpoint> find_checkpoint(const RunFolder& folder);

}  // namespace voxtrain
