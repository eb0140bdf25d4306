#pragma once

#include "voxtrain/cases/arrays.hpp"
#include "voxtrain/plan/data_plan.hpp"

namespace voxtrain {

/// What the user says of how a case's files are to be read.
struct Reading {
  bool resamples = false;       ///< a file on another grid than the case's first image
  bool trusts_indices = false;  ///< a mask of the image's shape lies on its voxels
  std::string series;           ///< in a folder of several
  std::vector<bool> as_suv;     ///< by channel
  ArrayGeometry geometry;
  std::shared_ptr<ArrayReader> arrays = std::make_shared<ArrayReader>();
  ColumnTitles columns;
  ColumnTitles planned_columns;  ///< which hold only where a manifest has them
  bool needs_pixel_spacing = false;
  bool counts_pixels = false;             ///< whatever spacing a picture has
  bool counts_ultrasound_pixels = false;  ///< for a plan from before its spacing was read
  std::vector<std::string> kept_columns;  ///< of a manifest, whatever their cells are like
};

/// With what the user has left unsaid as it was said for the plan's own cases.
Reading as_planned(Reading reading, const DataPlan& plan);

SourcePlan source_plan_of(const Reading& reading);

/// Whether neither a picture nor the user has said how large its pixels are.
inline bool is_in_pixels(bool is_picture, const Spacing& spacing, const Reading& reading) {
  return is_picture && spacing == Spacing{1, 1, 1} && !reading.geometry.spacing;
}
inline bool is_named_as_tiff(const Path& file) {
  return lower_case(file.extension().string()).starts_with(".tif");
}

/// Whether `--source-axes` applies to it.
inline bool may_have_other_axes(const Path& file) {
  return ArrayName::of(file) || is_named_as_tiff(file);
}
Doubt no_pixel_spacing(const Path& file);

/// A scan without its geometry does no harm where the plan's own cases were taken in the same way.
void expect_geometry(Doubts& doubts, const DataPlan& plan);

}  // namespace voxtrain
