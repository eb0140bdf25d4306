#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "voxtrain/threads/worker.hpp"

namespace voxtrain::testing {
namespace {

TEST(HostThreads, ASumDoesNotDependOnTheirNumber) {
  const auto sum_on = [](int threads) {
    double total = 0;
    Threads(threads).run([&] {
      total = sum_voxels(300007, [](std::int64_t first, std::int64_t last) {
        double sum = 0;
        for (std::int64_t i = first; i < last; ++i) sum += std::sqrt(i);
        return sum;
      });
    });
    return total;
  };
  EXPECT_EQ(sum_on(1), sum_on(3));
  EXPECT_NEAR(sum_on(3) / std::pow(300007, 1.5), 2.0 / 3, 1e-4);
}

TEST(HostThreads, KeepDenormalsUnlessToldOtherwise) {
  const volatile float tiny = 1e-40F;
  float product = 0;
  Threads(2).run([&] { product = 2 * tiny; });
  EXPECT_GT(product, 0);
  EXPECT_EQ(thread_count(), 1);
}

TEST(Worker, KeepsTheOrderPassesErrorsOnAndFinishesBeforeItEnds) {
  std::vector<int> done;
  std::future<void> failed;
  {
    Worker worker(2);
    failed = worker.add([] { throw std::runtime_error("planted"); });
    for (int i = 0; i < 100; ++i) worker.add([&, i] { done.push_back(i); });
  }
  EXPECT_THROW(failed.get(), std::runtime_error);
  std::vector<int> expected(100);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(done, expected);
}

}  // namespace
}  // namespace voxtrain::testing
