// Reading and checking a case, and preparing it as a plan says. `pack` and `predict` share this,
// so a network sees new scans exactly as it saw its training cases.
#pragma once

#include "voxtrain/image/nifti.hpp"
#include "voxtrain/ingest/dataset.hpp"
#include "voxtrain/store/shard.hpp"

namespace voxtrain {

using Warnings = std::vector<std::string>;

/// All channels, on one grid. A voxel that is not finite takes its channel's least finite value.
Scan read_images(const CaseFiles& files, int channels, Warnings& warnings);

/// A mask with its values as they are in the file.
struct Mask {
  Grid grid;
  Volume<std::uint16_t> values;
};

Mask read_mask(const Path& file);

/// Refuses, showing both, a file whose grid is not that of the `other` file.
void check_same_grid(const Path& file, const Grid& grid, const Path& other, const Grid& other_grid);

/// The mask of a case whose images are on `grid`, as indices into `labels`.
Volume<Label> read_labels(const CaseFiles& files, const Grid& grid,
                          const std::vector<LabelPlan>& labels);

/// The least box outside which every channel is zero; all of a scan that is zero throughout.
Box nonzero_box(const Scan& scan);

/// How `box`, in a scan of `extent` read from `file`, goes from one spacing to another.
CaseGeometry geometry_of(const Path& file, const Extent& extent, const Box& box,
                         const Spacing& from, const Spacing& to);

/// Cropped, normalised and resampled. The masks and the foreground are left empty.
PackedCase prepare_image(Scan scan, const Path& file, const DataPlan& plan);

/// Completes what `prepare_image` gave.
void add_labels(PackedCase& packed, Volume<Label> labels);

}  // namespace voxtrain
