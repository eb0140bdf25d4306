#include <algorithm>
#include <cmath>
#include <limits>

#include "description.hpp"
#include "layout.hpp"
#include "tfrecords.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/image/resample.hpp"
#include "voxtrain/ingest/cases.hpp"

namespace voxtrain {
namespace {

void fill_non_finite(Scan& scan, const Path& file, Warnings& warnings) {
  for (Volume<float>& channel : scan.channels) {
    const auto is_bad = [](float value) { return !std::isfinite(value); };
    const auto count = std::ranges::count_if(channel.values, is_bad);
    if (count == 0) continue;
    require(count < std::ssize(channel.values), file.string(),
            ": has no finite voxel; export it again");
    float least = std::numeric_limits<float>::max();
    for (const float value : channel.values) least = is_bad(value) ? least : std::min(least, value);
    std::ranges::replace_if(channel.values, is_bad, least);
    warnings.push_back(concat(file.string(), ": NaN or infinite in ", counted(count, "voxel"),
                              ", which took its least value, ", least));
  }
}

void check_channels(const Scan& scan, int channels, const Path& file) {
  require(std::ssize(scan.channels) == channels, file.string(), ": the case has ",
          counted(std::ssize(scan.channels), "channel"), " of ", show(scan.grid.extent),
          " voxels where ", channels,
          " should be; give each case the same channels, in the dataset's order");
}

Mask mask_from(const Scan& scan, const Path& file) {
  require(scan.channels.size() == 1, file.string(), ": is a mask with ", scan.channels.size(),
          " channels; merge them into one volume of label values");
  // Scaled integers come back a little off.
  static constexpr float slack = 0.1F;
  const auto nearest = [](float value) {
    return static_cast<int>(std::min(value > 0 ? value + slack : 0, 1.0F * max_label_value));
  };
  const auto is_bad = [&](float value) {
    return !(std::abs(value - static_cast<float>(nearest(value))) <= slack);
  };
  const std::vector<float>& values = scan.channels.front().values;
  if (std::ranges::count_if(values, is_bad) > 0) {
    fail(file.string(), ": is a mask with the value ", *std::ranges::find_if(values, is_bad),
         "; labels must be whole numbers from 0 to ", max_label_value,
         ", so resample masks by nearest neighbour");
  }
  Mask mask{scan.grid, Volume<std::uint16_t>(scan.grid.extent)};
  std::ranges::transform(values, mask.values.values.begin(), nearest);
  return mask;
}

/// Whether the file must be resampled. It is refused if it may not be.
bool is_off_grid(const Path& file, const Grid& grid, const Path& other, const Grid& other_grid,
                 Regrid regrid, Warnings& warnings) {
  if (grid.matches(other_grid)) return false;
  if (regrid == Regrid::no || !grid.overlaps(other_grid)) {
    check_same_grid(file, grid, other, other_grid,
                    regrid == Regrid::no ? "resample one onto the other's grid, or give --resample"
                                         : "they do not overlap, so correct its geometry");
  }
  warnings.push_back(concat(file.string(), ": was resampled onto the grid of ", other.string()));
  return true;
}

}  // namespace

void warn_of_each(const Warnings& warnings) {
  constexpr std::size_t most = 20;
  for (const std::string& warning : std::span(warnings).first(std::min(warnings.size(), most)))
    warn(warning);
  if (warnings.size() > most) warn("and ", warnings.size() - most, " more like these");
}

Scan read_placed(const Path& file, Warnings& warnings) {
  Scan scan = read_scan(file);
  if (scan.space.forms_disagree())
    warnings.push_back(file.string() +
                       ": its qform and sform disagree; the sform is used, unless it is flat");
  if (scan.space.sform_code <= 0 && scan.space.qform_code <= 0)
    warnings.push_back(file.string() +
                       ": does not say how it lies in the patient; it is taken to be RAS");
  if (!lower_case(file.extension().string()).starts_with(".tif")) return scan;
  const std::string stem = file.stem().string();
  Path beside = file.parent_path() / (stem + ".json");
  if (!std::filesystem::exists(beside))
    beside.replace_filename(without_channel(stem).value_or(stem) + ".json");
  const bool has_spacing = std::filesystem::exists(beside);
  if (!has_spacing)
    warnings.push_back(concat(file.string(), ": has no ", beside.filename().string(),
                              " beside it; its spacing is taken to be 1 mm"));
  const auto [z, y, x] =
      has_spacing ? parse_spacing(read_description(beside), beside) : Spacing{1, 1, 1};
  Scan placed(
      NiftiSpace::of({.extent = scan.grid.extent, .steps = {{{0, 0, z}, {0, -y, 0}, {-x, 0, 0}}}}),
      scan.voxel_type, beside.string());
  placed.channels = std::move(scan.channels);
  return placed;
}

void check_same_grid(const Path& file, const Grid& grid, const Path& other, const Grid& other_grid,
                     const char* remedy) {
  if (!grid.matches(other_grid))
    fail(file.string(), ": its grid is ", show(grid), ", but that of ", other.string(), " is ",
         show(other_grid), "; ", remedy);
}

Scan read_images(const CaseFiles& files, int channels, Regrid regrid, Warnings& warnings) {
  Scan all;
  for (const Path& file : files.images) {
    Scan scan = read_placed(file, warnings);
    fill_non_finite(scan, file, warnings);
    if (all.channels.empty()) {
      all = std::move(scan);
      continue;
    }
    const bool moves =
        is_off_grid(file, scan.grid, files.images.front(), all.grid, regrid, warnings);
    for (Volume<float>& channel : scan.channels)
      all.channels.push_back(moves ? regrid_image(channel, scan.grid, all.grid)
                                   : std::move(channel));
  }
  if (channels > 0) check_channels(all, channels, files.images.front());
  return all;
}

Mask read_mask(const Path& file) {
  Warnings as_for_its_image;
  return mask_from(read_placed(file, as_for_its_image), file);
}

Volume<Label> label_indices(const Mask& mask, const Labelling& labelling, const Path& file) {
  constexpr int undeclared = -1;
  std::vector<std::int16_t> index_of(max_label_value + 1, undeclared);
  for (std::size_t index = 0; index < labelling.labels.size(); ++index)
    index_of[labelling.labels[index].value] = static_cast<std::int16_t>(index);
  if (labelling.ignored) index_of[*labelling.ignored] = ignored_label;
  const std::vector<std::uint16_t>& values = mask.values.values;
  Volume<Label> indices(mask.values.extent);
  std::ranges::transform(values, indices.values.begin(), [&](std::uint16_t value) {
    if (index_of[value] == undeclared) {
      fail(file.string(), ": has the undeclared label ", value, " in ",
           counted(std::ranges::count(values, value), "voxel"),
           "; add it to dataset.json, or correct the mask");
    }
    return static_cast<Label>(index_of[value]);
  });
  return indices;
}

CaseLoader::CaseLoader(const Dataset& dataset, Regrid regrid)
    : dataset_(dataset), regrid_(regrid) {}

LoadedCase CaseLoader::load(const CaseFiles& files) {
  const auto channels = static_cast<int>(dataset_.channels.size());
  const Path& image = files.images.front();
  LoadedCase loaded;
  Mask mask;
  if (dataset_.records) {
    if (!stream_ || stream_->file() != image) stream_ = std::make_unique<FileStream>(image);
    RecordCase record = read_record_case(*stream_, files, *dataset_.records);
    loaded.scan = std::move(record.image);
    fill_non_finite(loaded.scan, concat(image.string(), ", case ", files.name), warnings);
    check_channels(loaded.scan, channels, image);
    if (!dataset_.classifies) mask = mask_from(record.mask, image);
  } else {
    loaded.scan = read_images(files, channels, regrid_, warnings);
    if (!dataset_.classifies) mask = read_mask(files.mask);
  }
  if (dataset_.classifies) return loaded;
  const bool moves = is_off_grid(files.mask, mask.grid, image, loaded.scan.grid, regrid_, warnings);
  loaded.labels = label_indices(mask, dataset_, files.mask);
  if (moves) loaded.labels = regrid_labels(loaded.labels, mask.grid, loaded.scan.grid);
  return loaded;
}

}  // namespace voxtrain
