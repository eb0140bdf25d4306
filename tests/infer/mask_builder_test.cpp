
#include "masks.hpp"
#include "support/support.hpp"
#include "voxtrain/infer/predictor.hpp"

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

TEST(Components, TouchAtCornersAndBelongToOneLabel) {
  ValueMask mask =
      mask_of({2, 2, 6}, {1, 0, 0, 0, 1, 1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 2});
  EXPECT_TRUE(keep_largest_components(mask, {1}));
  EXPECT_EQ(mask.values,
            (Values{1, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 2}));
  EXPECT_FALSE(keep_largest_components(mask, {1}));
}

}  // namespace
}  // namespace voxtrain::testing
