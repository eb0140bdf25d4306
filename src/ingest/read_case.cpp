#include <algorithm>
#include <cmath>
#include <limits>

#include "voxtrain/ingest/cases.hpp"

namespace voxtrain {
namespace {

void fill_non_finite(Volume<float>& channel, const Path& file, Warnings& warnings) {
  const auto is_bad = [](float value) { return !std::isfinite(value); };
  const auto count = std::ranges::count_if(channel.values, is_bad);
  if (count == 0) return;
  require(count < std::ssize(channel.values), file.string(),
          ": has no finite voxel; export it again");
  float least = std::numeric_limits<float>::max();
  for (const float value : channel.values) least = is_bad(value) ? least : std::min(least, value);
  std::ranges::replace_if(channel.values, is_bad, least);
  warnings.push_back(concat(file.string(), ": NaN or infinite in ", counted(count, "voxel"),
                            ", which took its least value, ", least));
}

}  // namespace

void check_same_grid(const Path& file, const Grid& grid, const Path& other,
                     const Grid& other_grid) {
  if (grid.matches(other_grid)) return;
  fail(file.string(), ": its grid is ", show(grid), ", but that of ", other.string(), " is ",
       show(other_grid), "; resample one onto the other's grid");
}

Scan read_images(const CaseFiles& files, int channels, Warnings& warnings) {
  Scan all;
  for (const Path& file : files.images) {
    Scan scan = read_nifti(file);
    if (scan.space.forms_disagree())
      warnings.push_back(file.string() + ": its qform and sform disagree; the sform is used");
    for (Volume<float>& channel : scan.channels) fill_non_finite(channel, file, warnings);
    if (all.channels.empty()) {
      all = std::move(scan);
      continue;
    }
    check_same_grid(file, scan.grid, files.images.front(), all.grid);
    std::ranges::move(scan.channels, std::back_inserter(all.channels));
  }
  require(std::ssize(all.channels) == channels, files.images.front().string(), ": the case has ",
          counted(std::ssize(all.channels), "channel"), " of ", show(all.grid.extent),
          " voxels where ", channels, " should be; give the channels that dataset.json names");
  return all;
}

Mask read_mask(const Path& file) {
  const Scan scan = read_nifti(file);
  require(scan.channels.size() == 1, file.string(), ": is a mask with ", scan.channels.size(),
          " channels; merge them into one volume of label values");
  Mask mask{scan.grid, Volume<std::uint16_t>(scan.grid.extent)};
  std::ranges::transform(scan.channels.front().values, mask.values.values.begin(),
                         [&](float value) {
                           // Scaled integers come back a little off.
                           constexpr float slack = 0.1F;
                           const float shifted = value + slack;
                           const bool in_range = shifted >= 0 && shifted < max_label_value + 1;
                           const auto whole = static_cast<std::uint16_t>(in_range ? shifted : 0);
                           if (!in_range || shifted - static_cast<float>(whole) > 2 * slack) {
                             fail(file.string(), ": is a mask with the value ", value,
                                  "; labels must be whole numbers from 0 to ", max_label_value,
                                  ", so resample masks by nearest neighbour");
                           }
                           return whole;
                         });
  return mask;
}

Volume<Label> read_labels(const CaseFiles& files, const Grid& grid,
                          const std::vector<LabelPlan>& labels) {
  const Mask mask = read_mask(files.mask);
  check_same_grid(files.mask, mask.grid, files.images.front(), grid);
  constexpr Label undeclared = max_classes;
  std::vector<Label> index_of(max_label_value + 1, undeclared);
  for (std::size_t index = 0; index < labels.size(); ++index)
    index_of[labels[index].value] = static_cast<Label>(index);

  const std::vector<std::uint16_t>& values = mask.values.values;
  Volume<Label> indices(grid.extent);
  std::ranges::transform(values, indices.values.begin(), [&](std::uint16_t value) {
    if (index_of[value] == undeclared) {
      fail(files.mask.string(), ": has the undeclared label ", value, " in ",
           counted(std::ranges::count(values, value), "voxel"),
           "; add it to dataset.json, or correct the mask");
    }
    return index_of[value];
  });
  return indices;
}

}  // namespace voxtrain
