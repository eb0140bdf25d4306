// A DICOM image that is no slice of a volume: a radiograph, an ultrasound frame, a cine loop.
#include <cmath>

#include "dicom.hpp"
#include "tags.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/image/raster.hpp"

namespace voxtrain::dicom {
namespace {

/// A part of an ultrasound image that shows a plane of the patient (PS3.3 C.8.5.5).
struct EchoRegion {
  Spacing spacing{};
  double area = 0;
  bool is_beyond_image = false;
};

/// Not those of a trace or of M-mode, which have time along one axis.
std::vector<EchoRegion> echo_regions(const gdcm::DataSet& tags) {
  constexpr int plane = 1;
  constexpr int centimetres = 3;
  std::vector<EchoRegion> regions;
  for (const gdcm::DataSet& item : items_in(tags, Tag::ultrasound_regions)) {
    const auto step = [&](Tag units, Tag tag) {
      const double told = std::abs(first_in<double>(item, tag).value_or(0));
      return short_in(item, units) == centimetres && std::isfinite(told) ? 10 * told : 0;
    };
    const auto edge = [&](Tag tag) { return 1.0 * first_in<std::uint32_t>(item, tag).value_or(0); };
    const double x = step(Tag::region_units_x, Tag::region_step_x);
    const double y = step(Tag::region_units_y, Tag::region_step_y);
    if (short_in(item, Tag::region_format) > plane || x == 0 || y == 0) continue;
    regions.push_back({{y, y, x},
                       (edge(Tag::region_right) - edge(Tag::region_left) + 1) *
                           (edge(Tag::region_bottom) - edge(Tag::region_top) + 1),
                       edge(Tag::region_right) > short_in(tags, Tag::columns) &&
                           edge(Tag::region_bottom) > short_in(tags, Tag::rows)});
  }
  return regions;
}

std::optional<Spacing> echo_spacing(const gdcm::DataSet& tags, const Path& file, Doubts& doubts) {
  const std::vector<EchoRegion> regions = echo_regions(tags);
  if (regions.empty()) return std::nullopt;
  const EchoRegion largest = std::ranges::max(regions, {}, &EchoRegion::area);
  const auto is_alike = [&](const EchoRegion& region) {
    return std::ranges::equal(region.spacing, largest.spacing,
                              [](double a, double b) { return std::abs(a - b) <= 0.01 * b; });
  };
  if (!std::ranges::all_of(regions, is_alike))
    doubts.push_back(doubt_about(file, Doubt::assumed_geometry,
                                 "has regions at different scales; it takes that of the largest"));
  if (largest.is_beyond_image)
    doubts.push_back(doubt_about(file, Doubt::header,
                                 "is smaller than its ultrasound region; if it was scaled down, "
                                 "its spacing is wrong; export it at its full size"));
  return largest.spacing;
}

/// In the patient where that is known, and otherwise on the detector or the film.
std::optional<Spacing> picture_spacing(const Frames& frames) {
  for (const auto& [group, tag] : {std::pair{Tag::pixel_measures, Tag::pixel_spacing},
                                   {Tag::pixel_properties, Tag::imager_pixel_spacing},
                                   {Tag::pixel_measures, Tag::image_plane_spacing},
                                   {Tag::pixel_measures, Tag::scanned_pixel_spacing}}) {
    if (const auto steps = frames.numbers(0, group, tag);
        steps.size() == 2 && std::ranges::min(steps) > 0)
      return Spacing{steps[0], steps[0], steps[1]};
  }
  return std::nullopt;
}

/// A loop is in colour if any of its frames is.
Scan loop_of(std::vector<Scan> frames) {
  const auto colours_of = [](const Scan& frame) { return frame.channels.size(); };
  const std::size_t colours = colours_of(*std::ranges::max_element(frames, {}, colours_of));
  std::vector<Volume<float>> channels;
  for (Scan& frame : frames) {
    while (frame.channels.size() < colours) frame.channels.push_back(frame.channels.front());
    std::ranges::move(frame.channels, std::back_inserter(channels));
  }
  Scan loop = std::move(frames.front());
  loop.channels = std::move(channels);
  loop.frames = static_cast<int>(frames.size());
  return loop;
}

}  // namespace

Scan read_picture(const Path& file, ScanOptions options) {
  require(!options.as_suv, file.string(),
          ": is a picture and not PET, so it has no SUV; check the order of the channels");
  check_is_whole(file);
  const gdcm::DataSet tags = read_tags(file);
  const Frames frames(tags, file);
  const int rows = short_in(tags, Tag::rows);
  const int columns = short_in(tags, Tag::columns);
  const int colours = text_in(tags, Tag::photometry).starts_with("MONO") ? 1 : 3;
  const Extent extent =
      shape_from({columns, rows, 1, colours * frames.count()}, file.string()).extent;
  check_memory(static_cast<double>(voxels(extent)) * colours * frames.count() * (sizeof(float) + 2),
               file.string(), "reading it");
  Doubts doubts;
  std::optional<Spacing> spacing = echo_spacing(tags, file, doubts);
  if (!spacing) spacing = picture_spacing(frames);
  if (spacing) options.pixel_spacing = *spacing;

  const Pixels pixels = read_pixels(file);
  std::vector<Scan> pictures;
  for (int frame = 0; frame < frames.count(); ++frame) {
    Raster raster(file, rows, columns, pixels.channels, *pixels.type);
    for (int colour = 0; colour < pixels.channels; ++colour)
      pixels.real_values(frame, colour, raster.samples[colour].values);
    pictures.push_back(picture_from(std::move(raster), options));
  }
  Scan scan = loop_of(std::move(pictures));
  if (scan.frames > 1)
    doubts.push_back(doubt_about(file, Doubt::converted, "is a loop of ", scan.frames,
                                 " frames, which become channels"));
  std::ranges::move(doubts, std::back_inserter(scan.doubts));
  scan.modality = abridged(text_in(tags, Tag::modality), 16);
  // A SEG names the image that it lies on.
  scan.series = {
      {.uid = text_in(tags, Tag::series_uid),
       .images = {{file, text_in(tags, Tag::sop_class), text_in(tags, Tag::instance_uid)}}}};
  return scan;
}

}  // namespace voxtrain::dicom
