#pragma once

#include "../validation.hpp"
#include "voxtrain/train/default_recipes.hpp"

namespace voxtrain {

/// Short schedules learn most from Muon with little momentum.
inline constexpr Optimiser optimiser_for_patches{
    .kind = Optimiser::Kind::muon, .momentum = 0.7F, .weight_decay = 0.2F};
/// About twenty passes over the voxels.
Schedule schedule_for_patches(const StoreIndex& store, const Extent& patch);

std::unique_ptr<Validation> validate_masks(const Scoring& scoring, ValidationSpec spec);

}  // namespace voxtrain
