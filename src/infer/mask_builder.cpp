#include "voxtrain/infer/mask_builder.hpp"

#include <cmath>

namespace voxtrain {

MaskBuilder::MaskBuilder(const CaseGeometry& geometry, int classes)
    : geometry_(geometry),
      classes_(classes),
      map_(geometry.box.extent, geometry.extent),
      mask_(geometry.original_extent) {}

Label MaskBuilder::class_in(const Cell& cell) const {
  const auto offset_in_slice = [&](const Extent& at) {
    return offset_of({0, at[1], at[2]}, geometry_.extent);
  };
  const auto winner_at = [&](unsigned corner) {
    const Extent at = corner_of(cell, corner);
    return slices_[at[0] % 2].winners[offset_in_slice(at)];
  };
  // A class that wins at every corner wins between them, and that is nearly everywhere.
  Label winner = winner_at(0);
  unsigned agreeing = 1;
  while (agreeing < 8 && winner_at(agreeing) == winner) ++agreeing;
  if (agreeing == 8) return winner;

  const std::int64_t area = std::ssize(slices_[0].winners);
  float most = -1;
  for (int label = 0; label < classes_; ++label) {
    const float probability = interpolate(cell, [&](const Extent& at) {
      return slices_[at[0] % 2].probabilities[label * area + offset_in_slice(at)];
    });
    if (probability > most) {
      most = probability;
      winner = static_cast<Label>(label);
    }
  }
  return winner;
}

void MaskBuilder::add_slice(std::span<const float> scores) {
  const std::size_t area = scores.size() / classes_;
  Slice& slice = slices_[added_++ % 2];
  slice.probabilities.resize(scores.size());
  slice.winners.resize(area);
  for (std::size_t voxel = 0; voxel < area; ++voxel) {
    float total = 0;
    std::size_t best = voxel;
    for (std::size_t i = voxel; i < scores.size(); i += area) {
      total += scores[i];
      if (scores[i] > scores[best]) best = i;
    }
    require(total > 0 && std::isfinite(total),
            "the network's output is not finite; check the scan's intensities, and that training "
            "did not diverge");
    for (std::size_t i = voxel; i < scores.size(); i += area)
      slice.probabilities[i] = scores[i] / total;
    slice.winners[voxel] = static_cast<Label>(best / area);
  }

  const auto& [start, extent] = geometry_.box;
  for (; written_ < extent[0] && map_.cell_at({written_, 0, 0})[0].high < added_; ++written_) {
    for (int y = 0; y < extent[1]; ++y) {
      Label* row = &mask_.at({start[0] + written_, start[1] + y, start[2]});
      for (int x = 0; x < extent[2]; ++x) row[x] = class_in(map_.cell_at({written_, y, x}));
    }
  }
}

}  // namespace voxtrain
