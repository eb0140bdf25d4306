#pragma once

#include "voxtrain/infer/mask_builder.hpp"
#include "voxtrain/scores/snapshot.hpp"

namespace voxtrain {

/// For each of up to 16 channels, cropped to the labels. The slices and the greys are those that
/// show most of the scored label `focus`.
std::vector<Snapshot> draw_snapshots(std::int64_t case_index, const CaseGeometry& geometry,
                                     const PreparedCase& scan, const DataPlan& plan,
                                     const ValueMask& predicted, const ValueMask& reference,
                                     std::size_t focus);

}  // namespace voxtrain
