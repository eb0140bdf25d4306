#include "voxtrain/cases/measures.hpp"

#include <algorithm>
#include <cmath>

#include "voxtrain/base/random.hpp"
#include "voxtrain/base/statistics.hpp"
#include "voxtrain/compression/checksum.hpp"

namespace voxtrain {
namespace {

/// From a sample, without the least value, which is often padding.
std::array<float, Measures::per_channel> intensities_of(std::span<const float> values) {
  std::vector<float> sample(1024);
  Random random(0);
  for (float& value : sample) value = values[random.below(std::ssize(values))];
  std::ranges::sort(sample);
  const float least = sample.front();
  std::erase(sample, least);
  if (sample.size() < 16 || sample.front() == sample.back()) {  // sparse, binary or constant
    const auto [low, high] = std::ranges::minmax(values);
    return {low, high - low, 0};
  }
  const double low = quantile(sample, 0.01);
  const double high = quantile(sample, 0.99);
  const double width = high > low ? high - low : sample.back() - sample.front();
  return {static_cast<float>(low), static_cast<float>(width),
          static_cast<float>((quantile(sample, 0.5) - low) / width)};
}

}  // namespace

std::vector<Region> regions_of(const Scan& scan, const Volume<Label>& labels, std::size_t classes) {
  if (labels.values.empty()) return {};
  std::vector<Region> regions(classes);
  regions.front().voxels = static_cast<double>(std::ranges::count(labels.values, 0));
  std::size_t offset = 0;
  for_each_position(labels.extent, [&](const Extent& at) {
    const Label label = labels.values[offset++];
    if (label == 0 || label == ignored_label) return;
    Region& region = regions[label];
    region.voxels += 1;
    for (int axis = 0; axis < 3; ++axis) region.position_sum[axis] += at[axis];
    region.value_sum += scan.channels.front().values[offset - 1];
  });
  return regions;
}

std::uint64_t hash_of(const Scan& scan) {
  // Slice by slice, so that the checksums' 32 bits are not the limit.
  Random hash(checksum(scan.grid.extent));
  const std::size_t area = voxels({1, scan.grid.extent[1], scan.grid.extent[2]});
  for (const Volume<float>& channel : scan.channels) {
    for (std::size_t first = 0; first < channel.values.size(); first += area)
      hash = hash.fork(checksum(std::span(channel.values).subspan(first, area)));
  }
  return hash.bits();
}

std::vector<float> measures_of(const Scan& scan, const std::vector<Region>& regions) {
  const Measures layout{scan.channels.size(), regions.size()};
  std::vector<float> row(layout.count(), std::nanf(""));
  const auto set = [&](std::size_t place, double value) { row[place] = static_cast<float>(value); };
  const Spacing spacing = scan.grid.spacing();
  for (int axis = 0; axis < 3; ++axis) {
    set(Measures::spacing(axis), spacing[axis]);
    set(Measures::size(axis), spacing[axis] * scan.grid.extent[axis]);
  }
  for (std::size_t i = 0; i < layout.channels; ++i)
    std::ranges::copy(intensities_of(scan.channels[i].values), &row[Measures::channel(i)]);
  if (regions.empty()) return row;

  Region all;
  for (const Region& region : std::span(regions).subspan(1)) {
    all.voxels += region.voxels;
    all.position_sum = all.position_sum + region.position_sum;
  }
  set(layout.ignored_share(),
      1 - (all.voxels + regions.front().voxels) / static_cast<double>(voxels(scan.grid.extent)));
  const float* first_channel = &row[Measures::channel(0)];
  for (std::size_t i = 0; i < regions.size(); ++i) {
    const auto& [count, position_sum, value_sum] = regions[i];
    if (count == 0) continue;
    set(layout.label(i) + Measures::volume, count * spacing[0] * spacing[1] * spacing[2] / 1000);
    if (i == 0) continue;
    for (int axis = 0; axis < 3; ++axis)
      set(layout.label(i) + Measures::z + axis,
          (position_sum[axis] / count - all.position_sum[axis] / all.voxels) * spacing[axis]);
    set(layout.label(i) + Measures::brightness,
        (value_sum / count - first_channel[Measures::low]) / first_channel[Measures::width]);
  }
  return row;
}

}  // namespace voxtrain
