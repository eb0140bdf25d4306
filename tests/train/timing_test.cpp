
#include "../../src/train/timing.hpp"
#include "support/support.hpp"

namespace voxtrain::testing {
namespace {

TEST(Timing, NamesWhatLimitedTheRun) {
  const auto verdict = [](const std::vector<PhaseSeconds>& ranks, bool even = true) {
    Timing timing;
    StepRecord record;
    timing.add(ranks, record);
    return timing.verdict("node7", even);
  };
  EXPECT_TRUE(mentions(verdict({{0, 10, 0.2}, {0, 10.1, 0.1}}), {"limited by compute"}));
  EXPECT_TRUE(mentions(verdict({{5, 5, 0}}), {"data 50%", "--loader-threads"}));
  EXPECT_TRUE(mentions(verdict({{0, 5, 5}, {0, 5, 5}}), {"limited by all-reduce", "--batch-size"}));
  EXPECT_TRUE(mentions(verdict({{0, 5, 5}, {0, 10, 0}}),
                       {"rank 1 on node7", "limited by the slowest rank"}));
  EXPECT_TRUE(
      mentions(verdict({{0, 5, 5}, {0, 10, 0}}, false), {"multiple of the count of replicas"}));
}

}  // namespace
}  // namespace voxtrain::testing
