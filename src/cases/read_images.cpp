#include "voxtrain/cases/read_images.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "voxtrain/cases/grids.hpp"
#include "voxtrain/cases/masks.hpp"
#include "voxtrain/cases/read_scan.hpp"
#include "voxtrain/image/resample.hpp"

namespace voxtrain {
namespace {

void check_channels(const Scan& scan, int channels, const Path& file) {
  require(std::ssize(scan.channels) == channels, file.string(), ": the case has ",
          counted(std::ssize(scan.channels), "channel"), " of ", show(scan.grid.extent),
          " voxels where ", channels,
          " should be; give each case the same channels, in the dataset's order",
          scan.frames > 1 ? ", or take a loop's frames one by one with `predict --each-frame`"
          : channels == 1 ? ", or take a 4-D scan's volumes one by one with `predict --each-frame`"
                          : "");
}

/// Sets of pictures often have a few in colour among grey ones, or the other way round.
void match_colours(Scan& scan, int channels, const Path& file) {
  if (scan.channels.size() == 1 && channels == 3) scan.channels.resize(3, Volume(scan.channels[0]));
  if (scan.channels.size() != 3 || channels != 1) return;
  auto& grey = scan.channels[0].values;
  for (std::size_t i = 0; i < grey.size(); ++i)  // ITU-R BT.601
    grey[i] = 0.299F * grey[i] + 0.587F * scan.channels[1].values[i] +
              0.114F * scan.channels[2].values[i];
  scan.channels.resize(1);
  scan.doubts.push_back(
      doubt_about(file, Doubt::odd_values, "is in colour, and is made grey as the others are"));
}

/// How much of `grid` lies within `other`.
double share_covered(const Grid& grid, const Grid& other) {
  constexpr int probes = 16;
  double inside = 0;
  for_each_position({probes, probes, probes}, [&](Extent at) {
    for (int axis = 0; axis < 3; ++axis)
      at[axis] = (2 * at[axis] + 1) * grid.extent[axis] / (2 * probes);
    inside += lies_within(other, grid.point_at(at)) ? 1 : 0;
  });
  return inside / (probes * probes * probes);
}

void add_channels(Scan& all, const Path& first, Scan scan, const Path& file,
                  const Reading& reading) {
  std::ranges::move(scan.doubts, std::back_inserter(all.doubts));
  if (!all.frame_of_reference.empty() && !scan.frame_of_reference.empty() &&
      all.frame_of_reference != scan.frame_of_reference)
    all.doubts.push_back(doubt_about(file, Doubt::frame_of_reference,
                                     "has another frame of reference than ", first.string(),
                                     ", so the two may not line up; register them"));
  const bool moves = !lie_alike(scan.space, all.space);
  if (moves) {
    all.has_moved_channels = true;
    check_resampling(file, scan.grid, first, all.grid, reading);
    const double covered = share_covered(all.grid, scan.grid);
    all.doubts.push_back(doubt_about(file, covered < 0.75 ? Doubt::lost_voxels : Doubt::resampled,
                                     "was resampled onto the grid of ", first.string(),
                                     covered < 0.75
                                         ? concat(", but overlaps only ", fixed(100 * covered, 0),
                                                  "% of it; check that they are of one examination")
                                         : ""));
  }
  for (Volume<float>& channel : scan.channels)
    all.channels.push_back(moves ? regrid_image(channel, scan.grid, all.grid) : std::move(channel));
}

/// A plan in pixels has no scale to bring a picture to.
void take_pixel_for_pixel(Scan& scan, const Path& file, const Reading& reading) {
  const bool counts_pixels =
      reading.counts_pixels || (reading.counts_ultrasound_pixels && scan.modality == "US");
  if (!scan.is_picture || !counts_pixels || scan.grid.spacing() == Spacing{1, 1, 1}) return;
  Grid own = scan.space.grid();
  for (Point& step : own.steps) step = 1 / length(step) * step;
  scan.space = NiftiSpace::of(own);
  scan.grid = to_standard(own).apply(own);
  scan.doubts.push_back(
      doubt_about(file, Doubt::converted,
                  "is taken pixel for pixel, since the dataset's pictures had no spacing"));
}

}  // namespace

void fill_non_finite(Scan& scan, const Path& file) {
  for (Volume<float>& channel : scan.channels) {
    const auto is_bad = [](float value) { return !std::isfinite(value); };
    const auto count = static_cast<std::int64_t>(
        sum_voxels(std::ssize(channel.values), [&](std::int64_t first, std::int64_t last) {
          int bad = 0;
          for (const float value : std::span(channel.values).subspan(first, last - first))
            bad += is_bad(value) ? 1 : 0;
          return bad;
        }));
    if (count == 0) continue;
    require(count < std::ssize(channel.values), file.string(),
            ": has no finite voxel; export it again");
    float least = std::numeric_limits<float>::max();
    for (const float value : channel.values) least = is_bad(value) ? least : std::min(least, value);
    std::ranges::replace_if(channel.values, is_bad, least);
    scan.doubts.push_back(doubt_about(file, Doubt::odd_values, "NaN or infinite in ",
                                      counted(count, "voxel"), ", which took its least value, ",
                                      least));
  }
}

Scan read_images(const CaseFiles& files, int channels, const Reading& reading) {
  Scan all;
  for (const Path& file : files.images) {
    Scan scan = read_placed(file, reading, all.channels.size());
    take_pixel_for_pixel(scan, file, reading);
    fill_non_finite(scan, file);
    if (channels > 0 && scan.description.starts_with(prediction_stamp) &&
        scan.voxel_type.starts_with("uint"))
      scan.doubts.push_back(
          doubt_about(file, Doubt::own_prediction,
                      "is a mask that voxtrain predicted, not a scan; give the scan"));
    if (all.channels.empty()) {
      all = std::move(scan);
    } else {
      add_channels(all, files.images.front(), std::move(scan), file, reading);
    }
  }
  if (reading.needs_pixel_spacing && is_in_pixels(all.is_picture, all.grid.spacing(), reading))
    all.doubts.push_back(no_pixel_spacing(files.images.front()));
  if (channels == 0) return all;
  if (files.images.size() == 1) fit_channels(all, channels, files.images.front());
  check_channels(all, channels, files.images.front());
  return all;
}

void fit_channels(Scan& scan, int channels, const Path& file) {
  require(scan.frames == 1 || channels != 3, file.string(), ": is a loop of ", scan.frames,
          " frames, not a picture in colour; take them one by one with `predict --each-frame`");
  if (scan.is_picture && scan.frames == 1) match_colours(scan, channels, file);
  check_channels(scan, channels, file);
}

}  // namespace voxtrain
