
#include "voxtrain/base/trilinear.hpp"
#include "support/support.hpp"

namespace voxtrain::testing {
namespace {

TEST(Trilinear, AVoteNeverInventsALabel) {
  const Cell cell{neighbours_of(0.5F), neighbours_of(0.5F), neighbours_of(0.6F)};
  EXPECT_EQ(vote(cell, [](const Extent& at) { return at[2] == 0 ? 0 : 4; }), 4);
}

}  // namespace
}  // namespace voxtrain::testing
