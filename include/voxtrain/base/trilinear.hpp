// Trilinear interpolation of values and of labels, for the host and for devices.
#pragma once

#include <array>
#include <cmath>

#include "voxtrain/base/extent.hpp"

namespace voxtrain {

/// The two voxels on either side of a point along one axis.
struct Neighbours {
  int low;
  int high;
  float fraction;  ///< the weight of `high`
};

using Cell = std::array<Neighbours, 3>;

VOXTRAIN_PORTABLE Neighbours neighbours_of(float point) {
  const float low = std::floor(point);
  return {static_cast<int>(low), static_cast<int>(low) + 1, point - low};
}

/// For voxel `index` of `count`, its neighbours among `other_count` voxels that span the same
/// length.
VOXTRAIN_PORTABLE Neighbours neighbours_on_grid(int index, int count, int other_count) {
  // In integers, so that equal grids and exact ties come out the same everywhere.
  const std::int64_t unit = 2 * std::int64_t{count};
  const std::int64_t point = (2 * std::int64_t{index} + 1) * other_count - count;
  if (point <= 0) return {0, 0, 0};
  const auto low = static_cast<int>(point / unit);
  if (low >= other_count - 1 || point % unit == 0) return {low, low, 0};
  return {low, low + 1, static_cast<float>(point % unit) / static_cast<float>(unit)};
}

VOXTRAIN_PORTABLE Extent corner_of(const Cell& cell, unsigned corner) {
  return {(corner & 4U) != 0 ? cell[0].high : cell[0].low,
          (corner & 2U) != 0 ? cell[1].high : cell[1].low,
          (corner & 1U) != 0 ? cell[2].high : cell[2].low};
}

VOXTRAIN_PORTABLE float weight_of(const Cell& cell, unsigned corner) {
  return ((corner & 4U) != 0 ? cell[0].fraction : 1 - cell[0].fraction) *
         ((corner & 2U) != 0 ? cell[1].fraction : 1 - cell[1].fraction) *
         ((corner & 1U) != 0 ? cell[2].fraction : 1 - cell[2].fraction);
}

/// `value_at` takes a position.
template <class ValueAt>
VOXTRAIN_PORTABLE float interpolate(const Cell& cell, const ValueAt& value_at) {
  float sum = 0;
  VOXTRAIN_UNROLL
  for (unsigned corner = 0; corner < 8; ++corner)
    sum += weight_of(cell, corner) * value_at(corner_of(cell, corner));
  return sum;
}

/// The label with the greatest weight among the corners, or the higher of two that tie. Its borders
/// are smoother than those of the nearest neighbour, and it never invents a label between two
/// others.
template <class LabelAt>
VOXTRAIN_PORTABLE auto vote(const Cell& cell, const LabelAt& label_at) {
  std::array<decltype(label_at(Extent{})), 8> labels{};
  bool unanimous = true;
  VOXTRAIN_UNROLL
  for (unsigned corner = 0; corner < 8; ++corner) {
    labels[corner] = label_at(corner_of(cell, corner));
    unanimous = unanimous && labels[corner] == labels[0];
  }
  auto winner = labels[0];
  if (unanimous) return winner;
  float most = 0;
  VOXTRAIN_UNROLL
  for (unsigned candidate = 0; candidate < 8; ++candidate) {
    float weight = 0;
    VOXTRAIN_UNROLL
    for (unsigned corner = 0; corner < 8; ++corner) {
      weight += labels[corner] == labels[candidate] ? weight_of(cell, corner) : 0;
    }
    if (weight > most || (weight == most && labels[candidate] > winner)) {
      most = weight;
      winner = labels[candidate];
    }
  }
  return winner;
}

}  // namespace voxtrain
