
#include "support/support.hpp"

namespace voxtrain::testing {
namespace {

TEST(Text, ParsesTimesAndSizesWholeOrNotAtAll) {
  EXPECT_EQ(parse_seconds("3h50m"), 13800);
  EXPECT_EQ(parse_seconds("1.5d"), 129600);
  EXPECT_EQ(parse_bytes("2GiB"), std::int64_t{2} << 30U);
  EXPECT_EQ(parse_bytes("1.5k"), 1536);
  for (const char* text : {"", "10", "m", "-1s", "5x", "infs", "1h 2m"})
    EXPECT_FALSE(parse_seconds(text)) << text;
  for (const char* text : {"", "G", "1Gx", "1e30", "-1"}) EXPECT_FALSE(parse_bytes(text)) << text;
}

TEST(Text, SuggestsOnlyNearWords) {
  EXPECT_EQ(nearest_word("stpes", {"seed", "steps"}), "steps");
  EXPECT_EQ(nearest_word("batch", {"patch-size", "batch-size"}), "batch-size");
  EXPECT_FALSE(nearest_word("elephant", {"seed", "steps"}));
}

}  // namespace
}  // namespace voxtrain::testing
