#pragma once

#include <algorithm>

#include "voxtrain/base/random.hpp"
#include "voxtrain/image/volume.hpp"

namespace voxtrain {

/// `count` of the voxels that are `wanted`, drawn with replacement, so that every case weighs the
/// same.
template <class Voxel, class Wanted>
std::vector<std::size_t> draw_voxels(const Volume<Voxel>& volume, const Wanted& wanted,
                                     std::size_t count, Random random) {
  const std::int64_t total = std::ranges::count_if(volume.values, wanted);
  if (total == 0) return {};
  std::vector<std::size_t> draws(count);
  for (std::size_t& draw : draws) draw = random.below(total);
  std::ranges::sort(draws);
  // Turn ranks among the foreground into offsets, in one pass.
  auto next = draws.begin();
  for (std::size_t offset = 0, rank = 0; next != draws.end(); ++offset) {
    if (!wanted(volume.values[offset])) continue;
    while (next != draws.end() && *next == rank) *next++ = offset;
    ++rank;
  }
  return draws;
}

}  // namespace voxtrain
