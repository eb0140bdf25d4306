// Where a run starts from: a checkpoint, another model's weights, or nothing.
#pragma once

#include "run.hpp"
#include "voxtrain/train/train.hpp"

namespace voxtrain {

/// Takes the store back to the cases that a run began with, if it still has them.
void keep_to_edition(StoreIndex& store, const std::string& identity);

/// Collective. Goes on from `found`, with the choices that were made if they may be. Without it,
/// the run is new, with the weights of `options.init_from` if that is given.
Run start_run(Cluster& cluster, const Invocation& options, const StoreIndex& store,
              const DeviceTraits& device, std::optional<Checkpoint> found);

/// Says what the run is going to do.
void announce(const Run& run);

}  // namespace voxtrain
