#include "voxtrain/run/pooling.hpp"

#include <gtest/gtest.h>

#include <numeric>

namespace voxtrain {
namespace {

TEST(Folds, RunSideBySideOnlyWhereFewRanksWouldIdle) {
  for (int folds = 1; folds <= 10; ++folds) {
    for (const int parts : {1, 2, 5}) {
      for (int ranks = parts; ranks <= 40; ranks += parts) {
        SCOPED_TRACE(concat(folds, " folds, ", ranks, " ranks, ", parts, " parts"));
        const int count = folds_at_once(folds, ranks, parts);
        ASSERT_TRUE(count >= 1 && count <= folds);
        ASSERT_EQ(ranks % (count * parts), 0);
        ASSERT_GE(count, std::gcd(folds, ranks / parts));  // with which none would idle
        ASSERT_GE(3 * folds, 2 * round_up(folds, count));  // a third of the time at most
      }
    }
  }
  EXPECT_EQ(folds_at_once(31, 2, 1), 2);  // a little idling is better than one fold at a time
}

}  // namespace
}  // namespace voxtrain
