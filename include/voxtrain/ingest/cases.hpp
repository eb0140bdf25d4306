// Reading and checking a case, and preparing it as a plan says. `pack` and `predict` share this,
// so a network sees new scans exactly as it saw its training cases.
#pragma once

#include <memory>
#include "voxtrain/image/file_stream.hpp"
#include "voxtrain/image/scan.hpp"
#include "voxtrain/ingest/dataset.hpp"
#include "voxtrain/store/shard.hpp"

namespace voxtrain {

using Warnings = std::vector<std::string>;

/// Prints the first few, and counts the rest.
void warn_of_each(const Warnings& warnings);

/// `read_scan`, with a TIFF file's spacing from the CASE.json that nnU-Net keeps beside it.
Scan read_placed(const Path& file, Warnings& warnings);

/// Whether a file on another grid than the case's first image is resampled onto it, or refused.
enum class Regrid : std::uint8_t { no, yes };

/// All channels, on one grid; there must be `channels` of them, unless that is 0. A voxel that is
/// not finite takes its channel's least finite value.
Scan read_images(const CaseFiles& files, int channels, Regrid regrid, Warnings& warnings);

/// A mask with its values as they are in the file.
struct Mask {
  Grid grid;
  Volume<std::uint16_t> values;
};

Mask read_mask(const Path& file);

/// Refuses, showing both, a file whose grid is not that of the `other` file.
void check_same_grid(const Path& file, const Grid& grid, const Path& other, const Grid& other_grid,
                     const char* remedy);

/// Indices into the labels, or `ignored_label`.
Volume<Label> label_indices(const Mask& mask, const Labelling& labelling, const Path& file);

struct LoadedCase {
  Scan scan;
  Volume<Label> labels;  ///< indices, on the scan's grid; empty for a classifier
};

/// Reads and checks a dataset's cases.
class CaseLoader {
 public:
  CaseLoader(const Dataset& dataset, Regrid regrid);

  LoadedCase load(const CaseFiles& files);

  Warnings warnings;

 private:
  const Dataset& dataset_;
  Regrid regrid_;
  std::unique_ptr<FileStream> stream_;  ///< the TFRecord file that was read last
};

/// The least box outside which every channel is zero; all of a scan that is zero throughout.
Box nonzero_box(const Scan& scan);

/// How `box`, in a scan of `extent` read from `file`, goes from one spacing to another.
CaseGeometry geometry_of(const Path& file, const Extent& extent, const Box& box,
                         const Spacing& from, const Spacing& to);

/// Cropped, normalised and resampled. The masks and the foreground are left empty.
PackedCase prepare_image(Scan scan, const Path& file, const DataPlan& plan);

/// Completes what `prepare_image` gave.
void add_labels(PackedCase& packed, Volume<Label> labels, const DataPlan& plan);

}  // namespace voxtrain
