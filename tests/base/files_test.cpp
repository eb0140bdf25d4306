
#include "support/support.hpp"

namespace voxtrain::testing {
namespace {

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
