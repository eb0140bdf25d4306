
#include "masks.hpp"
#include "support/support.hpp"
#include "voxtrain/infer/predictor.hpp"
#include "voxtrain/infer/specks.hpp"

namespace voxtrain::testing {
namespace {

TEST(MaskBuilder, InterpolatesProbabilitiesIntoTheCroppedBox) {
  MaskBuilder builder(
      {.original_extent = {10, 1, 1}, .box = {{1, 0, 0}, {8, 1, 1}}, .extent = {2, 1, 1}},
      two_labels, false);
  builder.start({0, 1});
  builder.add_slice(std::array{0.6F, 0.4F});
  builder.add_slice(std::array{0.0F, 1.0F});
  // The probability rises from 0.4 to 1, so it passes a half before the midpoint.
  EXPECT_EQ(std::move(builder).finish().mask.values, (Values{0, 0, 0, 0, 7, 7, 7, 7, 7, 0}));
}

TEST(MaskBuilder, PaintsRegionsInTheirOrder) {
  MaskBuilder builder({{1, 1, 4}, {.extent = {1, 1, 4}}, {1, 1, 4}},
                      {.regions = {{"whole", {2, 4}, 4}, {"core", {2}, 2}}}, false);
  builder.start({0, 1});
  builder.add_slice(std::array{0.4F, 0.9F, 0.9F, 0.1F, 0.4F, 0.2F, 0.6F, 0.6F});
  EXPECT_EQ(std::move(builder).finish().mask.values, (Values{0, 4, 2, 2}));
}

const DataPlan two_organs{{.labels = {{"background", 0}, {"a", 1}, {"b", 2}}}};

TEST(Specks, TouchAtCornersAndBelongToOneLabel) {
  Segmented found{
      mask_of({2, 2, 6}, {1, 0, 0, 0, 1, 1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 2})};
  const std::vector<Dropped> dropped = drop_specks(found, two_organs, {{1}}, {10, 10, 20});
  ASSERT_EQ(dropped.size(), 1U);
  EXPECT_EQ(dropped[0].pieces, 1);
  EXPECT_EQ(dropped[0].millilitres, 2);
  EXPECT_EQ(found.mask.values,
            (Values{0, 0, 0, 0, 1, 1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 2}));
  EXPECT_TRUE(drop_specks(found, two_organs, {{1}}, {10, 10, 20}).empty());
}

TEST(MaskBuilder, TakesALabelWithAThresholdWhereItIsAboveThatAndNowhereElse) {
  const float none = std::nanf("");
  MaskBuilder builder({{1, 1, 4}, {.extent = {1, 1, 4}}, {1, 1, 4}}, two_organs, false, false,
                      {none, 0.2F, 0.7F});
  builder.start({0, 1});
  builder.add_slice(
      std::array{0.7F, 0.3F, 0.0F, 0.0F, 0.3F, 0.1F, 0.21F, 0.29F, 0.0F, 0.6F, 0.79F, 0.71F});
  EXPECT_EQ(std::move(builder).finish().mask.values, (Values{1, 0, 2, 1}));
}

TEST(Pieces, OfARegionBecomeTheRegionAroundThem) {
  DataPlan plan{{.labels = two_organs.labels, .regions = {{"whole", {1, 2}, 1}, {"core", {2}, 2}}}};
  plan.post = {.keep_largest = {"whole"}, .least_volume = {{"core", 2}}};
  Segmented found{mask_of({1, 1, 12}, {1, 1, 1, 0, 1, 2, 1, 2, 2, 0, 2, 2})};
  drop_specks(found, plan, {}, {10, 10, 10});
  EXPECT_EQ(found.mask.values, (Values{0, 0, 0, 0, 1, 1, 1, 2, 2, 0, 0, 0}));
}

TEST(Specks, AreSmallBesideTheLargestPieceAndBesideEveryTrainingMask) {
  const auto left_by = [](double millilitres) {
    Segmented found{mask_of({1, 1, 16}, {1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 0, 1, 1, 0, 1, 0})};
    drop_specks(found, two_organs, {{1, millilitres}}, {10, 10, 10});
    return std::ranges::count(found.mask.values, 1);
  };
  EXPECT_EQ(left_by(HUGE_VAL), 9);
  EXPECT_EQ(left_by(1.5), 11);
}

TEST(Specks, LeaveTheConfidenceAndUncertaintyOfTheMaskWithoutThem) {
  const DataPlan plan{{.labels = {{"background", 0}, {"a", 1}}}};
  MaskBuilder builder({{1, 1, 5}, {.extent = {1, 1, 5}}, {1, 1, 5}}, plan, false, true);
  builder.start({0, 1});
  builder.add_slice(std::array{0.0F, 0.0F, 0.0F, 1.0F, 0.1F, 1.0F, 1.0F, 1.0F, 0.0F, 0.9F});
  Segmented found = std::move(builder).finish();
  EXPECT_NEAR(found.confidence(), 2 * 3.9 / (4 + 3.9), 1e-6);
  drop_specks(found, plan, {{1}}, {1, 1, 1});
  EXPECT_NEAR(found.confidence(), 2 * 3.0 / (3 + 3.9), 1e-6);
  EXPECT_NEAR(found.uncertainty.values[4], 0.9, 1e-6);
}

}  // namespace
}  // namespace voxtrain::testing
