#include "voxtrain/feed/sampler.hpp"

#include <algorithm>
#include <cmath>

#include "feed_task.hpp"
#include "voxtrain/store/structures.hpp"

namespace voxtrain {
namespace {

bool is_centred(const SamplerSpec& spec, int slot, Random& random) {
  const Augmentation& augmentation = spec.augmentation;
  if (!augmentation.centres_by_slot) return random.chance(augmentation.foreground);
  return slot >= std::nearbyint(spec.batch * (1.0 - augmentation.foreground));
}

/// Where the unwarped patch starts: inside a larger case, and centred on a smaller one.
Extent draw_start(const Extent& extent, const std::optional<Extent>& target,
                  const SamplerSpec& spec, Random& random) {
  Extent start{};
  for (int axis = 0; axis < 3; ++axis) {
    const int room = extent[axis] - spec.patch[axis];
    const int jitter =
        std::min(spec.augmentation.jitter, std::min(extent[axis], spec.patch[axis]) / 8);
    const int least = std::min(room / 2, 0) - jitter;
    const int most = std::max(room, room / 2) + jitter;
    if (target && room > 0) {
      const auto most_off =
          static_cast<int>(spec.augmentation.off_centre * static_cast<float>(spec.patch[axis]));
      const int off =
          most_off > 0 ? static_cast<int>(random.below(2 * most_off + 1)) - most_off : 0;
      start[axis] = std::clamp((*target)[axis] + off - spec.patch[axis] / 2, 0, room) +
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

Matrix inverse_of(const Matrix& m) {
  Matrix inverse{};
  for_each_position({3, 3, 1}, [&](const Extent& at) {
    const auto [i, j, unused] = at;
    inverse[j][i] = m[(i + 1) % 3][(j + 1) % 3] * m[(i + 2) % 3][(j + 2) % 3] -
                    m[(i + 1) % 3][(j + 2) % 3] * m[(i + 2) % 3][(j + 1) % 3];
  });
  const double determinant =
      m[0][0] * inverse[0][0] + m[0][1] * inverse[1][0] + m[0][2] * inverse[2][0];
  for (auto& row : inverse) {
    for (double& entry : row) entry /= determinant;
  }
  return inverse;
}

/// Whether a box of the case comes near a warped patch. A rotated one leaves its crop's corners
/// out.
std::function<bool(const Box&)> near_patch(const Matrix& warp, const Spacing& centre,
                                           const Extent& patch) {
  return [=, to_patch = inverse_of(warp)](const Box& box) {
    // With the voxels that interpolate with the box's, and as many again for rounding.
    const Extent padded{box.extent[0] + 4, box.extent[1] + 4, box.extent[2] + 4};
    for (int axis = 0; axis < 3; ++axis) {
      double distance = 0;
      for (int along = 0; along < 3; ++along)
        distance += to_patch[axis][along] *
                    (box.start[along] + (box.extent[along] - 1) / 2.0 - centre[along]);
      if (std::abs(distance) > reach_of(to_patch[axis], padded) + (patch[axis] - 1) / 2.0)
        return false;
    }
    return true;
  };
}

}  // namespace

Sampler::Sampler(const StoreIndex& index, SamplerSpec spec)
    : index_(&index),
      spec_(std::move(spec)),
      part_(spec_.part.value_or(Box{.extent = spec_.patch})) {
  if (spec_.augmentation.favours_rare_labels) label_frequencies_ = label_frequencies(index);
  pools_ = pools_for(index, spec_);
}

std::vector<CasePool> pools_for(const StoreIndex& store, const SamplerSpec& spec) {
  return part_of<FeedTask>(store.task()).pools(store, spec);
}

std::vector<float> prior_shifts(const StoreIndex& store, const std::vector<std::size_t>& cases) {
  return part_of<FeedTask>(store.task()).prior_shifts(store, cases);
}

std::size_t Sampler::case_at(std::int64_t step, int slot) const {
  const auto [serial, turn] = std::div(step * spec_.batch + slot, std::ssize(pools_));
  const std::vector<std::size_t>& pool = pools_[turn].cases;
  const std::int64_t count = std::ssize(pool);
  return pool[Random(spec_.seed)
                  .fork("epoch")
                  .fork(serial / count + (turn << 40U))
                  .shuffled(serial % count, count)];
}

Sample Sampler::draw(const CaseSource& source, std::int64_t step, int slot,
                     std::span<IntensityChange> intensities) const {
  const Random random = Random(spec_.seed).fork("sample").fork(step).fork(slot);
  Sample sample{.crop = {case_at(step, slot)},
                .key = random.fork("key").bits(),
                .only_label = pools_[(step * spec_.batch + slot) % std::ssize(pools_)].only_label};
  const Extent& extent = index_->rows[sample.crop.case_index].geometry.extent;
  Random placing = random.fork("start");
  const auto& task = part_of<FeedTask>(index_->task());
  const std::optional<Extent> target =
      task.draw_target(*index_, source, sample.crop.case_index, is_centred(spec_, slot, placing),
                       label_frequencies_, placing);
  Extent start = draw_start(extent, target, spec_, placing);
  const double zoom = task.zoom(extent, spec_.patch);
  Warp warp = draw_warp(spec_.augmentation, index_->plan.spacing, random.fork("warp")).zoomed(zoom);
  for (int axis = 0; axis < 3 && spec_.flipped; ++axis) warp.matrix[axis][*spec_.flipped] *= -1;
  for (int axis = 0; axis < 3 && zoom > 1; ++axis)
    start[axis] = (extent[axis] - spec_.patch[axis]) / 2;
  draw_intensity_changes(spec_.augmentation, index_->plan.spacing, random.fork("tones"),
                         intensities);
  for (std::size_t i = 0; i < intensities.size() && spec_.augmentation.keeps_zeros; ++i)
    intensities[i].keeps_zeros =
        index_->plan.channels[i].normalisation == Normalisation::nonzero ? 1 : 0;

  Spacing centres{};
  for (int axis = 0; axis < 3; ++axis) {
    double& centre = centres[axis] = start[axis] + (spec_.patch[axis] - 1) / 2.0;
    for (int along = 0; along < 3; ++along)
      centre += warp.matrix[axis][along] *
                (part_.start[along] + (part_.extent[along] - spec_.patch[along]) / 2.0);
    const double reach = reach_of(warp.matrix[axis], part_.extent);
    const int first = std::clamp(static_cast<int>(std::floor(centre - reach)), 0, extent[axis] - 1);
    const int last =
        std::clamp(static_cast<int>(std::ceil(centre + reach)), first, extent[axis] - 1);
    sample.crop.box.start[axis] = first;
    sample.crop.box.extent[axis] = last - first + 1;
  }
  if (warp.interpolated) sample.crop.needs = near_patch(warp.matrix, centres, part_.extent);
  sample.geometry = place_patch({start, spec_.patch}, warp, sample.crop.box);
  sample.geometry.key = sample.key;
  return sample;
}

void Sampler::weigh_outputs(std::size_t row, std::span<float> emphasis) const {
  for (std::size_t i = 0; i < emphasis.size(); ++i) {
    emphasis[i] = spec_.label_weights.empty() ? 1 : spec_.label_weights[i];
    if (!index_->is_drawn(row, i)) emphasis[i] = 0;
  }
}

Extent Sampler::largest_crop() const {
  const Matrix bound = warp_bound(spec_.augmentation, index_->plan.spacing);
  Extent largest{};
  for (int axis = 0; axis < 3; ++axis) {
    for (const std::size_t index : spec_.cases)
      largest[axis] = std::max(largest[axis], index_->rows[index].geometry.extent[axis]);
    largest[axis] =
        part_of<FeedTask>(index_->task())
            .longest_crop(largest[axis],
                          static_cast<int>(2 * reach_of(bound[axis], part_.extent)) + 3);
  }
  return largest;
}

}  // namespace voxtrain
