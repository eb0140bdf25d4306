#include <cmath>

#include "support/support.hpp"
#include "voxtrain/base/floats.hpp"

namespace voxtrain::testing {
namespace {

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

}  // namespace
}  // namespace voxtrain::testing
