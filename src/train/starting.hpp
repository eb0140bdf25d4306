// Where a run starts from: a checkpoint, another model's weights, or nothing.
#pragma once

#include "voxtrain/train/train.hpp"

namespace voxtrain {

/// Whether the folder has all that a finished run leaves.
bool has_sound_end(const RunFolder& folder);

/// The newest sound checkpoint; or of a finished run that has none, its history without weights; or
/// nothing, for a new run. Refuses a folder that holds something else.
std::optional<Checkpoint> find_checkpoint(const RunFolder& folder);

/// Applies the choices that were made to a run under way, if they may be. Returns whether that
/// changed it.
bool apply_choices(Checkpoint& state, const TrainOptions& options, const StoreIndex& store);

/// Collective. A new run, with the weights of `options.init_from` if that is given.
Checkpoint new_run(Cluster& cluster, const TrainOptions& options, const StoreIndex& store,
                   const DeviceTraits& device);

}  // namespace voxtrain
