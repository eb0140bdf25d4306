#include "voxtrain/net/budget.hpp"

#include <cmath>

#include "net/networks.hpp"
#include "voxtrain/base/random.hpp"

namespace voxtrain::testing {
namespace {

constexpr DataShape trunk{{3, 1.5, 1.5}, {150, 240, 260}, 1, 3};
constexpr Structure liver{{70, 70, 80}, {160, 170, 200}};
constexpr Structure gland{{12, 9, 8}, {40, 35, 20}};

Fitted fit_for(const DataShape& data, const std::vector<Structure>& structures, double flops,
               bool may_coarsen = true) {
  return fit_to_budget(plan_network(data), data, structures,
                       {sample_flops_in_budget(flops), may_coarsen});
}

TEST(Budget, CountsTheConvolutions) {
  // 113 GFLOP in its 3×3×3 convolutions, and under 2 in the transposed ones and the heads.
  EXPECT_NEAR(training_flops(hippocampus()), 114e9, 1e9);
}

TEST(Budget, CoarsensLargeStructuresButNotSmallOrThinOnes) {
  const Fitted coarse = fit_for(trunk, {liver}, 2e14);
  for (int axis = 0; axis < 3; ++axis)
    EXPECT_GE(coarse.network.patch[axis] * coarse.spacing[axis], liver.span[axis]);
  EXPECT_TRUE(coarse.network.is_lean);

  const Fitted held = fit_for(trunk, {liver, gland}, 2e14);
  EXPECT_GT(held.spacing[2], trunk.spacing[2]);
  EXPECT_LE(held.spacing[2], gland.thickness[2] / 2);
  EXPECT_NE(held.reason.find("thin labels"), std::string::npos) << held.reason;

  EXPECT_EQ(fit_for(trunk, {gland}, 2e14).spacing, trunk.spacing);
  EXPECT_EQ(fit_for(trunk, {{{3, 2, 2}, liver.span}}, 2e14).spacing, trunk.spacing);
  EXPECT_EQ(fit_for(trunk, {liver}, 2e14, false).spacing, trunk.spacing);
}

TEST(Budget, APatchSeesAWholeScanIfEveryLabelIsThickEnough) {
  constexpr DataShape crop{{2, 2, 2}, {100, 100, 100}, 1, 2};
  const Structure lump{{60, 60, 60}, {70, 70, 70}};
  const auto seen = [&](const std::vector<Structure>& structures, double room) {
    const Fitted fitted = fit_to_budget(plan_network(crop), crop, structures, {8e9, true, room});
    return std::ranges::min(fitted.network.patch) * fitted.spacing[0];
  };
  EXPECT_GE(seen({lump}, 1), 0.9 * 200);
  EXPECT_GE(seen({lump}, 1.4), 0.9 * 280);
  EXPECT_GE(seen({lump}, 5), 0.9 * 200);
  EXPECT_LT(seen({lump, gland}, 1), 0.9 * 200);
}

TEST(Budget, KeepsMoreOfATreeThanOfALumpAsThick) {
  constexpr DataShape photograph{{1, 1, 1}, {1, 900, 900}, 3, 2};
  const Structure tree{{1, 10, 10}, {1, 900, 900}};
  const Structure lump{tree.thickness, {1, 290, 290}};
  const auto spacing_for = [&](const Structure& structure) {
    return fit_to_budget(plan_network(photograph), photograph, {&structure, 1}, {1e9, true})
        .spacing;
  };
  const Spacing for_tree = spacing_for(tree);
  const Spacing for_lump = spacing_for(lump);
  EXPECT_LT(for_tree[2], for_lump[2]);
  for (const Spacing& spacing : {for_tree, for_lump}) {
    EXPECT_EQ(spacing, (Spacing{1, spacing[2], spacing[2]}));
    EXPECT_LE(spacing[2], lump.thickness[2] / 2);
  }
}

TEST(Budget, APatchReachesFromAStructureToItsTwin) {
  const Structure left{{20, 20, 20}, {30, 30, 30}, {0, 0, -70}};
  const Structure right{left.thickness, left.span, {0, 0, 70}};
  const auto seen_along_x = [](const Fitted& fitted) {
    return fitted.network.patch[2] * fitted.spacing[2];
  };
  EXPECT_LT(seen_along_x(fit_for(trunk, {left}, 2e13)), 100);
  EXPECT_GE(seen_along_x(fit_for(trunk, {left, right}, 2e13)), 140 - 30 / 2);  // to its near side
}

TEST(Budget, ALongRunHasTheStoresPlanUnlessNoPatchHoldsTheAnatomy) {
  EXPECT_EQ(fit_for(trunk, {liver, gland}, 1e20).network, plan_network(trunk));
  const DataShape fine{{0.7, 0.7, 0.7}, {500, 512, 512}, 1, 2};
  const Fitted fitted = fit_for(fine, {liver}, 1e20);
  for (int axis = 0; axis < 3; ++axis)
    EXPECT_GE(fitted.network.patch[axis] * fitted.spacing[axis], liver.span[axis]);
}

TEST(Budget, IsSoundAndWithinItsAllowanceForAnyData) {
  Random random(5);
  const auto between = [&](double low, double high) {
    return low * std::pow(high / low, random.uniform());
  };
  for (int trial = 0; trial < 25; ++trial) {
    DataShape data{.classes = static_cast<int>(between(2, 200))};
    std::vector<Structure> structures(random.below(4));
    for (int axis = 0; axis < 3; ++axis) {
      data.spacing[axis] = between(0.3, 8);
      data.median_extent[axis] = static_cast<int>(between(1, 700));
      for (Structure& structure : structures) {
        structure.span[axis] = between(1, data.median_extent[axis]) * data.spacing[axis];
        structure.thickness[axis] = between(data.spacing[axis], structure.span[axis]);
      }
    }
    const double flops = between(1e9, 1e19);
    const Fitted fitted = fit_for(data, structures, flops);
    SCOPED_TRACE(concat(show(data.median_extent), ' ', show(data.spacing), ' ', flops, ": ",
                        show(fitted.network)));
    ASSERT_NO_THROW(check_plan(fitted.network));
    EXPECT_TRUE(std::ranges::equal(fitted.spacing, data.spacing, std::greater_equal{}));
    EXPECT_TRUE(training_flops(fitted.network) <= 1.15 * sample_flops_in_budget(flops) ||
                voxels(fitted.network.patch) < voxels({32, 32, 32}));
    // A resumed run keeps it.
    EXPECT_EQ(
        with_overrides(fitted.network, fitted.spacing, {.channels = channels_of(fitted.network)}),
        fitted.network);
  }
}

}  // namespace
}  // namespace voxtrain::testing
