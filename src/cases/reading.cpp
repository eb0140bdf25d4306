#include "voxtrain/cases/reading.hpp"

namespace voxtrain {

Reading as_planned(Reading reading, const DataPlan& plan) {
  const SourcePlan& source = plan.source;
  if (!reading.geometry.spacing) reading.geometry.spacing = source.spacing;
  if (reading.geometry.axes.empty()) reading.geometry.axes = source.axes;
  if (reading.series.empty()) reading.series = source.series;
  reading.resamples = reading.resamples || plan.resamples_channels;
  reading.trusts_indices = reading.trusts_indices || source.trusts_indices;
  reading.geometry.expects_volumes = !plan.are_pictures;
  reading.planned_columns = source.columns;
  reading.needs_pixel_spacing = source.units == "mm";
  reading.counts_pixels = plan.is_in_pixels();
  reading.counts_ultrasound_pixels = plan.may_be_in_pixels();
  return reading;
}

SourcePlan source_plan_of(const Reading& reading) {
  // Another patient's series of that number may be anything.
  const bool is_described = reading.series.find_first_not_of("0123456789.") != std::string::npos;
  return {.spacing = reading.counts_pixels ? std::nullopt : reading.geometry.spacing,
          .axes = reading.geometry.axes,
          .series = is_described ? reading.series : "",
          .resamples = reading.resamples,
          .trusts_indices = reading.trusts_indices,
          .columns = reading.columns};
}

Doubt no_pixel_spacing(const Path& file) {
  return doubt_about(file, Doubt::no_spacing,
                     "does not say how large its pixels are, as the dataset's other pictures do; "
                     "give --source-spacing");
}

void expect_geometry(Doubts& doubts, const DataPlan& plan) {
  const bool is_at_one_mm = plan.stored_spacing() == Spacing{1, 1, 1};
  for (Doubt& doubt : doubts) {
    if (plan.source.lacks_geometry ? is_about_geometry(doubt)
                                   : is_at_one_mm && doubt.kind == Doubt::no_spacing)
      doubt.kind = Doubt::assumed_geometry;
  }
}

}  // namespace voxtrain
