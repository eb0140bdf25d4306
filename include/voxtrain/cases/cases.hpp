// Reading and checking a case, and preparing it as a plan says. `pack` and `predict` share this,
// so a network sees new scans exactly as it saw its training cases.
#pragma once

#include <memory>
#include "voxtrain/cases/mask_format.hpp"
#include "voxtrain/cases/scrutiny.hpp"
#include "voxtrain/dataset/dataset.hpp"
#include "voxtrain/image/file_stream.hpp"
#include "voxtrain/image/scan.hpp"
#include "voxtrain/store/shard.hpp"

namespace voxtrain {

/// All channels, on one grid; there must be `channels` of them, unless that is 0. A voxel that is
/// not finite takes its channel's least finite value.
Scan read_images(const CaseFiles& files, int channels, const Reading& reading);
/// Refuses a scan that has not as many `channels`, unless it is a picture that can be made grey or
/// coloured.
void fit_channels(Scan& scan, int channels, const Path& file);

/// Brings a mask onto the voxels of the file `other`, or refuses it, showing both grids.
void fit_mask(Mask& mask, const ScanPlace& place, const Path& other, const Reading& reading);

/// Finds the cases that give a segment another value than most do.
class SegmentValues {
 public:
  void add(const std::string& case_name, const std::vector<Segment>& segments);
  /// Collective. By case.
  [[nodiscard]] std::map<std::string, std::string> conflicts(Cluster& cluster) const;

 private:
  std::vector<std::string> cases_;
  std::vector<std::string> names_;
  std::vector<int> values_;
};

/// Indices into the labels, or `ignored_label`.
Volume<Label> label_indices(const Mask& mask, const Labelling& labelling);

struct LoadedCase {
  Scan scan;             ///< with the mask's doubts too
  Volume<Label> labels;  ///< indices, on the scan's grid; empty for a classifier
  std::vector<Segment> unnamed;
  Volume<Label> full_labels;  ///< likewise, if it has a full mask
};

/// Reads and checks a dataset's cases.
class CaseLoader {
 public:
  CaseLoader(const Dataset& dataset, Reading reading);

  LoadedCase load(const CaseFiles& files);

 private:
  const Dataset& dataset_;
  Reading reading_;
  std::unique_ptr<FileStream> stream_;  ///< the TFRecord file that was read last
};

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

/// All of the above.
PackedCase pack_case(CaseLoader& loader, const CaseFiles& files, const DataPlan& plan,
                     Doubts& losses);

}  // namespace voxtrain
