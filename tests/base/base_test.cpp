#include <cmath>
#include <set>

#include "support/support.hpp"
#include "voxtrain/base/floats.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/base/trilinear.hpp"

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

TEST(Floats, EveryFiniteHalfSurvivesARoundTrip) {
  for (unsigned bits = 0; bits < 0x10000; ++bits) {
    if ((bits & 0x7c00U) == 0x7c00U) continue;
    ASSERT_EQ(narrow<Half>(widen(Half{static_cast<std::uint16_t>(bits)})).bits, bits);
  }
  EXPECT_EQ(widen(Half{1}), 0x1p-24F);
  EXPECT_EQ(widen(Half{0xc100}), -2.5F);
}

TEST(Floats, RoundToEvenAndSaturate) {
  EXPECT_EQ(widen(narrow<Half>(2049.0F)), 2048);
  EXPECT_EQ(widen(narrow<Half>(2051.0F)), 2052);
  EXPECT_EQ(widen(narrow<Half>(-1e9F)), -65504);
  EXPECT_EQ(widen(narrow<Bf16>(257.0F)), 256);
  EXPECT_EQ(widen(narrow<Bf16>(259.0F)), 260);
  EXPECT_TRUE(std::isnan(widen(narrow<Bf16>(same_bits<float>(0x7fffffffU)))));
}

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

TEST(Trilinear, AVoteNeverInventsALabel) {
  const Cell cell{neighbours_of(0.5F), neighbours_of(0.5F), neighbours_of(0.6F)};
  EXPECT_EQ(vote(cell, [](const Extent& at) { return at[2] == 0 ? 0 : 4; }), 4);
}

TEST(Files, KeepThePreviousVersionAndNoDraft) {
  const Scratch scratch;
  write_atomically(scratch / "a", "first");
  write_atomically(scratch / "a", std::as_bytes(std::span("second", 6)), scratch / "b");
  EXPECT_EQ(read_text(scratch / "a"), "second");
  EXPECT_EQ(read_text(scratch / "b"), "first");
  EXPECT_FALSE(std::filesystem::exists(draft_of(scratch / "a")));
  EXPECT_TRUE(
      fails_with([&] { write_atomically(scratch / "no/such", "x"); }, {"no/such", "No such file"}));
}

}  // namespace
}  // namespace voxtrain::testing
