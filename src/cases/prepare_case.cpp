#include "voxtrain/cases/prepare_case.hpp"

#include <algorithm>
#include <cmath>

#include "voxtrain/base/host.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/image/resample.hpp"

namespace voxtrain {
namespace {

using Flags = LargeVector<std::uint8_t>;

Flags nonzero_in_any(const std::vector<Volume<float>>& channels) {
  Flags flags(channels.front().values.size());
  share_voxels(std::ssize(flags), 1, [&](std::int64_t first, std::int64_t last) {
    std::uint8_t* own = flags.data();
    std::fill(own + first, own + last, 0);
    for (const Volume<float>& channel : channels) {
      const float* values = channel.values.data();
      for (std::int64_t i = first; i < last; ++i) own[i] = values[i] != 0 ? 1 : own[i];
    }
  });
  return flags;
}

void clip_and_scale(std::span<float> values, const ChannelPlan& plan) {
  transform_voxels(
      values, values.data(),
      [low = plan.low, high = plan.high, mean = plan.mean,
       deviation = plan.deviation](double value) {
        return static_cast<float>((std::min(std::max(value, low), high) - mean) / deviation);
      });
}

/// Over the voxels that are `counted`, or all if that is empty; the others become zero.
void z_score(std::span<float> values, const Flags& counted) {
  const auto sum_of = [&](const auto& term) {
    return sum_voxels(std::ssize(values), [&](std::int64_t first, std::int64_t last) {
      double sum = 0;
      for (std::int64_t i = first; i < last; ++i)
        sum += counted.empty() || counted[i] != 0 ? term(values[i]) : 0;
      return sum;
    });
  };
  const double count = std::max(sum_of([](double) { return 1.0; }), 1.0);
  const double mean = sum_of([](double value) { return value; }) / count;
  const double variance =
      sum_of([&](double value) { return (value - mean) * (value - mean); }) / count;
  const double scale = variance > 0 ? 1 / std::sqrt(variance) : 0;
  // A binary image has nothing but its shape, which must not vanish.
  const double centre = variance == 0 && mean != 0 && !counted.empty() ? 1 : 0;
  share_voxels(std::ssize(values), 1, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      values[i] = counted.empty() || counted[i] != 0
                      ? static_cast<float>(centre + (values[i] - mean) * scale)
                      : 0;
    }
  });
}

void normalise(std::span<float> values, const ChannelPlan& plan, const Flags& nonzero) {
  switch (plan.normalisation) {
    case Normalisation::clipped:
      return clip_and_scale(values, plan);
    case Normalisation::per_case:
      return z_score(values, {});
    case Normalisation::nonzero:
      return z_score(values, nonzero);
    case Normalisation::unit_range: {
      const auto [low, high] = std::ranges::minmax(values);
      return clip_and_scale(
          values,
          {.low = low, .high = high, .mean = low, .deviation = std::max(double{high} - low, 1e-8)});
    }
    case Normalisation::rgb:
      return clip_and_scale(values, {.low = 0, .high = 255, .deviation = 255});
    case Normalisation::none:
      return;
  }
}

/// Up to a few hundred voxels of each class from `first` on, by reservoir sampling.
std::vector<ForegroundRow> sample_foreground(const Volume<Label>& mask, Label first) {
  constexpr std::int64_t most = 512;
  std::vector<std::vector<ForegroundRow>> kept(max_classes);
  std::vector<std::int64_t> seen(max_classes);
  Random random(0);
  for_each_position(mask.extent, [&](const Extent& at) {
    const Label label = mask.at(at);
    if (label < first || label == ignored_label) return;
    if (++seen[label] <= most) {
      kept[label].push_back({label, at});
    } else if (const std::int64_t slot = random.below(seen[label]); slot < most) {
      kept[label][slot].position = at;
    }
  });
  std::vector<ForegroundRow> rows;
  for (const auto& of_label : kept) rows.insert(rows.end(), of_label.begin(), of_label.end());
  return rows;
}

std::array<double, 256> count_labels(const Volume<Label>& labels) {
  std::array<double, 256> counts{};
  for (const Label label : labels.values) {
    if (label != 0) ++counts[label];
  }
  return counts;
}

}  // namespace

Box nonzero_box(const Scan& scan) {
  const Extent& extent = scan.grid.extent;
  Extent low = extent;
  Extent high{};
  for (const Volume<float>& channel : scan.channels) {
    for_each_position({extent[0], extent[1], 1}, [&](const Extent& start) {
      const float* row = &channel.values[offset_of(start, extent)];
      int first = 0;
      int last = extent[2];
      while (first < last && row[first] == 0) ++first;
      while (first < last && row[last - 1] == 0) --last;
      if (first == last) return;
      low = {std::min(low[0], start[0]), std::min(low[1], start[1]), std::min(low[2], first)};
      high = {std::max(high[0], start[0] + 1), std::max(high[1], start[1] + 1),
              std::max(high[2], last)};
    });
  }
  if (high[0] == 0) return {.extent = extent};
  return {low, {high[0] - low[0], high[1] - low[1], high[2] - low[2]}};
}

CaseGeometry geometry_of(const Path& file, const Extent& extent, const Box& box,
                         const Spacing& from, const Spacing& to) {
  Spacing sides{};
  for (int axis = 0; axis < 3; ++axis)
    sides[axis] = std::max(std::round(box.extent[axis] * from[axis] / to[axis]), 1.0);
  if (extent[0] == 1) sides[0] = 1;  // whatever its thickness
  require(sides[0] * sides[1] * sides[2] <= static_cast<double>(max_scan_voxels) &&
              std::ranges::max(sides) < 0x1p20,
          file.string(), ": its ", show(box.extent), " voxels of ", show(from),
          " would be over the limit of ", max_scan_voxels, " at ", show(to),
          "; check the file's spacing and units");
  return {extent,
          box,
          {static_cast<int>(sides[0]), static_cast<int>(sides[1]), static_cast<int>(sides[2])},
          from};
}

void check_room_for(const CaseGeometry& geometry, std::size_t channels, const Path& file) {
  const auto voxel_bytes = static_cast<double>(channels * sizeof(Half) + sizeof(float));
  check_memory(voxel_bytes * static_cast<double>(voxels(geometry.extent)), file.string(),
               concat("resampling its voxels of ", show(geometry.original_spacing), " to ",
                      show(geometry.extent)));
}

PackedCase prepare_image(Scan scan, const Path& file, const DataPlan& plan) {
  const Box box = nonzero_box(scan);
  const Spacing spacing = scan.grid.spacing();
  Spacing wanted = plan.stored_spacing();
  for (int axis = 0; axis < 3 && plan.keeps_slices; ++axis) {
    if (plan.network.patch[axis] == 1) wanted[axis] = spacing[axis];
  }
  PackedCase packed{.geometry = geometry_of(file, scan.grid.extent, box, spacing, wanted)};
  check_room_for(packed.geometry, scan.channels.size(), file);
  if (box.extent != scan.grid.extent) {
    for (Volume<float>& channel : scan.channels) channel = channel.cropped(box);
  }
  const bool masks_zeros =
      std::ranges::count(plan.channels, Normalisation::nonzero, &ChannelPlan::normalisation) > 0;
  const Flags counted = masks_zeros ? nonzero_in_any(scan.channels) : Flags();

  packed.image.resize(voxels(packed.geometry.extent) * scan.channels.size());
  for (std::size_t i = 0; i < scan.channels.size(); ++i) {
    normalise(scan.channels[i].values, plan.channels[i], counted);
    const Volume<float> resampled =
        resample_image(std::move(scan.channels[i]), packed.geometry.extent, coarse_axes(spacing));
    transform_voxels(resampled.values, &packed.image[i * resampled.values.size()],
                     [](float value) { return narrow<Half>(value); });
  }
  return packed;
}

void add_labels(PackedCase& packed, Volume<Label> labels, const DataPlan& plan) {
  packed.mask = resample_labels(labels.cropped(packed.geometry.box), packed.geometry.extent);
  packed.foreground = sample_foreground(packed.mask, plan.ignored ? 0 : 1);
  packed.original_mask = std::move(labels);
}

Doubts label_losses(const PackedCase& packed, const DataPlan& plan) {
  const auto& [original_extent, box, extent, spacing] = packed.geometry;
  const bool is_cropped = box.extent != original_extent;
  if (!is_cropped && std::ranges::equal(extent, box.extent, std::greater_equal{})) return {};
  const auto before = count_labels(packed.original_mask);
  const auto inside = is_cropped ? count_labels(packed.original_mask.cropped(box)) : before;
  const auto after = count_labels(packed.mask);
  const double growth =
      static_cast<double>(voxels(box.extent)) / static_cast<double>(voxels(extent));
  Spacing finer{};
  for (int axis = 0; axis < 3; ++axis) finer[axis] = std::min(spacing[axis], plan.spacing[axis]);
  Doubts losses;
  for (std::size_t i = 1; i < plan.labels.size(); ++i) {
    const std::string label =
        concat("label ", plan.labels[i].value, " (", plan.labels[i].name, ')');
    if (inside[i] < 0.95 * before[i])
      losses.push_back(doubt_of({}, Doubt::lost_voxels, label, " has ", before[i] - inside[i],
                                " of its ", before[i],
                                " voxels where the image is zero, and these are cropped away"));
    if (after[i] * growth < 0.5 * inside[i])
      losses.push_back(doubt_of({}, Doubt::lost_voxels, label, " goes from ", inside[i],
                                " voxels to ", after[i], " at ", show(plan.spacing), "; --spacing ",
                                join(finer, "x"), " would keep it"));
  }
  return losses;
}

}  // namespace voxtrain
