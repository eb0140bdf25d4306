#include "voxtrain/feed/sampler.hpp"

#include <algorithm>
#include <cmath>

namespace voxtrain {
namespace {

/// A class first, so that a small structure is seen as often as a large one.
Extent draw_foreground(std::span<const ForegroundRow> rows, Random& random) {
  std::vector<std::span<const ForegroundRow>> classes;
  while (!rows.empty()) {
    classes.emplace_back(
        std::ranges::equal_range(rows, rows.front().label, {}, &ForegroundRow::label));
    rows = rows.subspan(classes.back().size());
  }
  const auto chosen = classes[random.below(std::ssize(classes))];
  return chosen[random.below(std::ssize(chosen))].position;
}

/// Where the unwarped patch starts: inside a larger case, and centred on a smaller one.
Extent draw_start(const Extent& extent, std::span<const ForegroundRow> foreground,
                  const SamplerSpec& spec, Random random) {
  const bool on_label = random.chance(spec.augmentation.foreground) && !foreground.empty();
  const Extent target = on_label ? draw_foreground(foreground, random) : Extent{};
  Extent start{};
  for (int axis = 0; axis < 3; ++axis) {
    const int room = extent[axis] - spec.patch[axis];
    const int jitter =
        std::min(spec.augmentation.jitter, std::min(extent[axis], spec.patch[axis]) / 8);
    const int least = std::min(room / 2, 0) - jitter;
    const int most = std::max(room, room / 2) + jitter;
    if (on_label && room > 0) {
      start[axis] = std::clamp(target[axis] - spec.patch[axis] / 2, 0, room) +
                    static_cast<int>(random.below(2 * jitter + 1)) - jitter;
    } else {
      start[axis] = least + static_cast<int>(random.below(most - least + 1));
    }
  }
  return start;
}

/// How far from its centre a warped patch reaches along one axis of the case.
double reach_of(const std::array<double, 3>& row, const Extent& patch) {
  return (std::abs(row[0]) * (patch[0] - 1) + std::abs(row[1]) * (patch[1] - 1) +
          std::abs(row[2]) * (patch[2] - 1)) /
         2;
}

}  // namespace

std::size_t Sampler::case_at(std::int64_t step, int slot) const {
  const std::int64_t count = std::ssize(spec_.cases);
  const std::int64_t serial = step * spec_.batch + slot;
  return spec_
      .cases[Random(spec_.seed).fork("epoch").fork(serial / count).shuffled(serial % count, count)];
}

Sample Sampler::draw(const CaseSource& source, std::int64_t step, int slot,
                     std::span<ChannelTone> tones) const {
  const Random random = Random(spec_.seed).fork("sample").fork(step).fork(slot);
  Sample sample{.case_index = case_at(step, slot)};
  const Extent& extent = index_.rows[sample.case_index].geometry.extent;
  const Extent start =
      draw_start(extent, source.foreground(sample.case_index), spec_, random.fork("start"));
  const Warp warp = draw_warp(spec_.augmentation, index_.plan.spacing, random.fork("warp"));
  draw_tones(spec_.augmentation, index_.plan.spacing, random.fork("tones"), tones);

  for (int axis = 0; axis < 3; ++axis) {
    const double centre = start[axis] + (spec_.patch[axis] - 1) / 2.0;
    const double reach = reach_of(warp.matrix[axis], spec_.patch);
    const int first = std::clamp(static_cast<int>(std::floor(centre - reach)), 0, extent[axis] - 1);
    const int last =
        std::clamp(static_cast<int>(std::ceil(centre + reach)), first, extent[axis] - 1);
    sample.crop.start[axis] = first;
    sample.crop.extent[axis] = last - first + 1;

    double offset = centre - first;
    for (int along = 0; along < 3; ++along) {
      sample.geometry.patch_to_crop[axis][along] = static_cast<float>(warp.matrix[axis][along]);
      offset -= warp.matrix[axis][along] * (spec_.patch[along] - 1) / 2;
    }
    sample.geometry.patch_to_crop[axis][3] = static_cast<float>(offset);
  }
  sample.geometry.crop = sample.crop.extent;
  sample.geometry.interpolated = warp.interpolated ? 1 : 0;
  return sample;
}

Extent Sampler::largest_crop() const {
  const Matrix bound = warp_bound(spec_.augmentation, index_.plan.spacing);
  Extent largest{};
  for (int axis = 0; axis < 3; ++axis) {
    for (const std::size_t index : spec_.cases)
      largest[axis] = std::max(largest[axis], index_.rows[index].geometry.extent[axis]);
    largest[axis] =
        std::min(largest[axis], static_cast<int>(2 * reach_of(bound[axis], spec_.patch)) + 3);
  }
  return largest;
}

}  // namespace voxtrain
