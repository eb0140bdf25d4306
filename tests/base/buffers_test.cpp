#include "voxtrain/base/buffers.hpp"

#include <gtest/gtest.h>

namespace voxtrain::testing {
namespace {

TEST(Buffers, AreUsedAgainOnlyWithinTheLimit) {
  constexpr std::size_t size = 32 << 20;
  // Fresh pages are zero, so a mark that is still there shows that they are not fresh.
  const auto is_reused = [](std::size_t next_size) {
    LargeVector<char>(size, 7).clear();
    void* next = take_buffer(next_size);
    const bool is_marked = *static_cast<char*>(next) == 7;
    give_back_buffer(next, next_size);
    release_buffers();
    return is_marked;
  };
  EXPECT_FALSE(is_reused(size));
  for (const std::size_t limit : {size / 2, size}) {
    const BufferReuse reuse(limit);
    EXPECT_EQ(is_reused(size + size / 8), limit == size);
    EXPECT_FALSE(is_reused(3 * size));
  }
}

}  // namespace
}  // namespace voxtrain::testing
