#include "voxtrain/run/pooling.hpp"

#include <gtest/gtest.h>

namespace voxtrain {
namespace {

TEST(Folds, RunSideBySideOnlyWhereFewRanksWouldIdle) {
  std::vector<int> counts;
  for (const int ranks : {1, 2, 3, 4, 5, 6, 7, 8, 10, 40})
    counts.push_back(folds_at_once(5, ranks, 1));
  EXPECT_EQ(counts, (std::vector{1, 2, 3, 2, 5, 3, 1, 2, 5, 5}));
  EXPECT_EQ(folds_at_once(5, 10, 5), 2);
  EXPECT_EQ(folds_at_once(5, 4, 4), 1);
}

}  // namespace
}  // namespace voxtrain
