#include "voxtrain/base/lru_cache.hpp"

#include <gtest/gtest.h>

#include <atomic>

#include "../support/racing.hpp"
#include "voxtrain/base/random.hpp"

namespace voxtrain::testing {
namespace {

TEST(LruCacheRace, GivesEachKeyItsOwnValueAndStaysWithinItsCapacity) {
  constexpr int keys = 24;
  constexpr int kept = 8;
  constexpr std::size_t length = 16;
  LruCache<int, std::vector<int>> cache(kept * length);
  std::atomic<int> hits = 0;
  race(4, [&](int thread) {
    Random random(thread);
    for (int trial = 0; trial < 5000; ++trial) {
      const auto key = static_cast<int>(random.below(keys));
      if (const auto known = cache.find(key)) {
        ++hits;
        ASSERT_EQ(*known, std::vector<int>(length, key));
      } else {
        cache.insert(key, std::make_shared<const std::vector<int>>(length, key), length);
      }
    }
  });
  EXPECT_GT(hits, 0);
  int left = 0;
  for (int key = 0; key < keys; ++key) left += cache.find(key) ? 1 : 0;
  EXPECT_EQ(left, kept);
}

}  // namespace
}  // namespace voxtrain::testing
