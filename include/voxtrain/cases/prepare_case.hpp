// Preparing a case as a plan says. `pack` and `predict` share this, so a network sees new scans
// exactly as it saw its training cases.
#pragma once

#include "voxtrain/image/scan.hpp"
#include "voxtrain/store/store_task.hpp"

namespace voxtrain {

/// The least box outside which every channel is zero; all of a scan that is zero throughout.
Box nonzero_box(const Scan& scan);

/// How `box`, in a scan of `extent` read from `file`, goes from one spacing to another.
CaseGeometry geometry_of(const Path& file, const Extent& extent, const Box& box,
                         const Spacing& from, const Spacing& to);

/// Refuses a case that the memory has no room to prepare.
void check_room_for(const CaseGeometry& geometry, std::size_t channels, const Path& file);

/// Cropped, normalised and resampled. The masks and the foreground are left empty.
PackedCase prepare_image(Scan scan, const Path& file, const DataPlan& plan);

/// Completes what `prepare_image` gave.
void add_labels(PackedCase& packed, Volume<Label> labels, const DataPlan& plan);

/// The labels that cropping and resampling have cost much of their volume.
Doubts label_losses(const PackedCase& packed, const DataPlan& plan);

}  // namespace voxtrain
