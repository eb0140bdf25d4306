#pragma once

#include "voxtrain/infer/mask_builder.hpp"
#include "voxtrain/scores/snapshot.hpp"

namespace voxtrain {

/// Through the slices that have the most foreground, for each of up to 16 channels.
std::vector<Snapshot> draw_snapshots(std::int64_t case_index, const CaseGeometry& geometry,
                                     const PreparedCase& scan, const DataPlan& plan,
                                     const ValueMask& predicted, const ValueMask& reference);

}  // namespace voxtrain
