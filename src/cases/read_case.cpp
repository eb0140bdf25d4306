#include <algorithm>
#include <cmath>
#include <limits>

#include "voxtrain/cases/cases.hpp"
#include "voxtrain/cases/grids.hpp"
#include "voxtrain/dataset/dataset_json.hpp"
#include "voxtrain/dataset/layout.hpp"
#include "voxtrain/dataset/tfrecords.hpp"
#include "voxtrain/image/resample.hpp"
#include "voxtrain/pack/pack_task.hpp"

namespace voxtrain {
namespace {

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
    const auto is_within = [](double along, int side) {
      return along >= -0.5 && along <= side - 0.5;
    };
    inside +=
        std::ranges::equal(other.position_of(grid.point_at(at)), other.extent, is_within) ? 1 : 0;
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

Scan read_placed(const Path& file, const Reading& reading, std::size_t channel) {
  if (const auto array = ArrayName::of(file))
    return reading.arrays->read_scan(*array, reading.geometry);
  std::optional<bool> has_slices;
  if (const std::string& axes = reading.geometry.axes;
      !axes.empty() || reading.geometry.expects_volumes)
    has_slices = axes.empty() || axes.find('z') != std::string::npos;
  Scan scan = read_scan(
      file, {reading.series, channel < reading.as_suv.size() && reading.as_suv[channel],
             reading.as_mask, reading.geometry.spacing.value_or(Spacing{1, 1, 1}), has_slices});
  if (scan.is_picture || !is_named_as_tiff(file)) return scan;

  const std::string stem = file.stem().string();
  Path beside = file.parent_path() / (stem + ".json");
  if (!std::filesystem::exists(beside))
    beside.replace_filename(without_channel(stem).value_or(stem) + ".json");
  const bool has_spacing = std::filesystem::exists(beside);
  const auto [z, y, x] = has_spacing ? parse_spacing(read_description(beside), beside)
                                     : reading.geometry.spacing.value_or(Spacing{1, 1, 1});
  Scan placed(
      NiftiSpace::of({.extent = scan.grid.extent, .steps = {{{0, 0, z}, {0, -y, 0}, {-x, 0, 0}}}}),
      scan.voxel_type, beside.string());
  placed.channels = std::move(scan.channels);
  placed.is_lossy = scan.is_lossy;
  placed.doubts = std::move(scan.doubts);
  if (!has_spacing && !reading.geometry.spacing)
    placed.doubts.push_back(doubt_about(
        file, Doubt::no_spacing, "has no ", beside.filename().string(),
        " beside it; its spacing is taken to be 1 mm; add that file, or give --source-spacing"));
  return placed;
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

CaseLoader::CaseLoader(const Dataset& dataset, Reading reading)
    : dataset_(dataset), reading_(std::move(reading)) {
  for (const std::string& channel : dataset.channels) reading_.as_suv.push_back(is_suv(channel));
}

LoadedCase CaseLoader::load(const CaseFiles& files) {
  const auto channels = static_cast<int>(dataset_.channels.size());
  const Path& image = files.images.front();
  LoadedCase loaded;
  Scan record_mask;
  if (dataset_.records) {
    if (!stream_ || stream_->file() != image) stream_ = std::make_unique<FileStream>(image);
    RecordCase record = read_record_case(*stream_, files, *dataset_.records);
    loaded.scan = std::move(record.image);
    fill_non_finite(loaded.scan, concat(image.string(), ", case ", files.name));
    check_channels(loaded.scan, channels, image);
    record_mask = std::move(record.mask);
  } else {
    loaded.scan = read_images(files, channels, reading_);
  }
  const auto its_mask = [&] {
    return dataset_.records ? mask_from(std::move(record_mask), image, dataset_)
                            : read_mask(files.mask, dataset_, &loaded.scan, reading_);
  };
  const auto& task = part_of<PackTask>(dataset_.task);
  if (!files.full_mask.empty()) {
    const auto full_mask = [&] {
      return read_mask(files.full_mask, dataset_, &loaded.scan, reading_);
    };
    task.load_targets(loaded, image, full_mask, dataset_, reading_);
    loaded.full_labels = std::move(loaded.labels);
  }
  task.load_targets(loaded, image, its_mask, dataset_, reading_);
  return loaded;
}

PackedCase pack_case(CaseLoader& loader, const CaseFiles& files, const DataPlan& plan,
                     Doubts& losses) try {
  auto [scan, labels, unnamed, full_labels] = loader.load(files);
  PackedCase packed = prepare_image(std::move(scan), files.images.front(), plan);
  losses = part_of<PackTask>(plan.network.task).pack_targets(packed, std::move(labels), plan);
  if (!full_labels.values.empty()) packed.original_mask = std::move(full_labels);
  return packed;
} catch (const std::bad_alloc&) {
  fail(files.name, ": ", too_large_for_memory(files));
}

}  // namespace voxtrain
