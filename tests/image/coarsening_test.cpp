#include "voxtrain/image/coarsening.hpp"

#include "support/support.hpp"

namespace voxtrain::testing {
namespace {

TEST(Coarsening, WeighsEachVoxelByHowMuchOfItIsCovered) {
  const Coarsening coarsening({1, 1, 3}, {1, 1, 2});
  const Box all{.extent = {1, 1, 2}};
  const std::array fine{narrow<Half>(3), narrow<Half>(6), narrow<Half>(-9),
                        narrow<Half>(0), narrow<Half>(3), narrow<Half>(0)};
  std::array<Half, 4> coarse{};
  coarsening.average(fine.data(), 2, all, coarse.data());
  EXPECT_EQ((std::array{widen(coarse[0]), widen(coarse[1]), widen(coarse[2]), widen(coarse[3])}),
            (std::array{4.0F, -4.0F, 1.0F, 1.0F}));
  EXPECT_EQ(coarsening.under({{0, 0, 1}, {1, 1, 1}}).start, (Extent{0, 0, 1}));
  EXPECT_EQ(coarser_extent({9, 10, 1}, {1, 1, 1}, {1, 2.5, 6}), (Extent{9, 4, 1}));
}

TEST(Coarsening, TakesTheLabelThatCoversTheMost) {
  const std::array<Label, 12> fine{1,
                                   1,
                                   0,
                                   2,
                                   3,
                                   ignored_label,  //
                                   1,
                                   7,
                                   0,
                                   2,
                                   ignored_label,
                                   ignored_label};
  std::array<Label, 3> coarse{};
  Coarsening({1, 2, 6}, {1, 1, 3}).vote(fine.data(), {.extent = {1, 1, 3}}, coarse.data());
  EXPECT_EQ(coarse, (std::array<Label, 3>{1, 2, 3}));
}

}  // namespace
}  // namespace voxtrain::testing
