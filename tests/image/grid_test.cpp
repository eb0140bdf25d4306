#include "voxtrain/image/grid.hpp"

#include <gtest/gtest.h>

#include <numeric>

namespace voxtrain::testing {
namespace {

TEST(Reorientation, KeepsEveryVoxelInItsPlaceInThePatient) {
  const Grid grid{{3, 4, 5}, {}, {{{0, 0, 1}, {0, 1, 0}, {1, 0, 0}}}};
  Volume<float> volume(grid.extent);
  std::iota(volume.values.begin(), volume.values.end(), 0.0F);
  Reorientation turn;
  do {
    for_each_position({2, 2, 2}, [&](const Extent& flips) {
      turn.reversed = {flips[0] == 1, flips[1] == 1, flips[2] == 1};
      const Volume<float> turned = turn.apply(volume);
      for_each_position(turned.extent, [&](const Extent& at) {
        const auto [z, y, x] = grid.position_of(turn.apply(grid).point_at(at));
        ASSERT_EQ(turned.at(at), (z * 4 + y) * 5 + x);
      });
    });
  } while (std::ranges::next_permutation(turn.source_axis).found);
}

}  // namespace
}  // namespace voxtrain::testing
