#include <algorithm>

#include "ramp.hpp"
#include "support/support.hpp"
#include "voxtrain/image/resample.hpp"

namespace voxtrain::testing {
namespace {

TEST(Resample, KeepsALinearRampInPlace) {
  const Volume<float> result = resample_image(ramp({6, 8, 10}), {12, 4, 15}, {true, false, false});
  // Voxel (5, 1, 7) of the result has its centre at (2.25, 2.5, 4.5) of the source.
  EXPECT_NEAR(result.at({5, 1, 7}), 2.25 * 80 + 2.5 * 10 + 4.5, 1e-3);
}

TEST(Resample, MovesNoLabelBorder) {
  Volume<Label> labels({1, 1, 4});
  labels.values = {0, 0, 4, 4};
  EXPECT_EQ(resample_labels(labels, {1, 1, 6}).values, (LargeVector<Label>{0, 0, 0, 4, 4, 4}));
}

}  // namespace
}  // namespace voxtrain::testing
