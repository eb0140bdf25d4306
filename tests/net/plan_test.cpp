#include "net/networks.hpp"

namespace voxtrain::testing {
namespace {

TEST(Plan, MatchesTheReferenceForHippocampus) {
  EXPECT_EQ(show(hippocampus()), "unet, patch 40x56x40, channels 32,64,128,256");
  EXPECT_EQ(plan_batch_size(hippocampus(), 260.0 * 36 * 50 * 35), 9);
}

TEST(Plan, MatchesTheReferenceForThickSlices) {
  const NetworkPlan plan = plan_network({{3.27, 0.977, 0.977}, {52, 155, 150}, 1, 2});
  EXPECT_EQ(plan.patch, (Extent{56, 160, 160}));
  const Extent full{3, 3, 3};
  EXPECT_EQ(plan.stages, (std::vector<Stage>{{32, {1, 3, 3}, {1, 1, 1}},
                                             {64, full, {1, 2, 2}},
                                             {128, full, {2, 2, 2}},
                                             {256, full, {2, 2, 2}},
                                             {320, full, {2, 2, 2}},
                                             {320, full, {1, 2, 2}}}));
}

TEST(Plan, IsSoundForAnyShape) {
  EXPECT_EQ(plan_network({{1, 1, 1}, {500, 500, 500}, 4, 4}).patch, (Extent{128, 128, 128}));
  for (const Extent extent :
       {Extent{1, 1, 1}, {1, 900, 900}, {3, 5, 4000}, {9, 9, 9}, {2000, 512, 512}}) {
    for (const Spacing spacing :
         {Spacing{1, 1, 1}, {10, 0.3, 0.3}, {0.5, 6, 0.5}, {50, 50, 0.01}}) {
      EXPECT_NO_THROW(check_plan(plan_network({spacing, extent, 1, 200})))
          << show(extent) << ' ' << show(spacing);
    }
  }
}

TEST(Plan, TakesOverridesOrSaysWhyNot) {
  EXPECT_EQ(show(with_overrides(hippocampus(), {1, 1, 1}, {Extent{16, 16, 16}, {8, 16, 32, 64}})),
            "unet, patch 16x16x16, channels 8,16,32,64");
  EXPECT_EQ(with_overrides(hippocampus(), {1, 1, 1}, {Extent{128, 128, 128}}).stages.size(), 6U);
  EXPECT_TRUE(fails_with(
      [] { with_overrides(hippocampus(), {1, 1, 1}, {Extent{15, 15, 15}, {8, 16, 32}}); },
      {"15x15x15", "multiples of 4"}));
}

}  // namespace
}  // namespace voxtrain::testing
