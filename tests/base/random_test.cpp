#include <set>

#include "support/support.hpp"
#include "voxtrain/base/random.hpp"

namespace voxtrain::testing {
namespace {

TEST(Random, ShufflesAreWholeAndDiffer) {
  for (const std::int64_t count : {1, 2, 5, 64, 167}) {
    std::set<std::int64_t> seen;
    for (std::int64_t i = 0; i < count; ++i) seen.insert(Random(3).shuffled(i, count));
    EXPECT_EQ(std::ssize(seen), count);
    EXPECT_EQ(*seen.rbegin(), count - 1);
  }
  EXPECT_NE(Random(3).shuffled(0, 1000), Random(4).shuffled(0, 1000));
}

TEST(Random, NormalsOfForkedStreamsHaveUnitVariance) {
  constexpr int count = 40000;
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < count; ++i) {
    const double value = Random(0).fork(i).normal();
    sum += value;
    squares += value * value;
  }
  EXPECT_NEAR(sum / count, 0, 0.02);
  EXPECT_NEAR(squares / count, 1, 0.03);
}

}  // namespace
}  // namespace voxtrain::testing
