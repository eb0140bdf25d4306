#include "train/small_store.hpp"
#include "voxtrain/run/run_files.hpp"

namespace voxtrain::testing {
namespace {

TEST(Checkpoint, NoFlippedBitGoesUnnoticed) {
  const Checkpoint original{
      .settings = resolve_settings({}, small_store(), {1, false}),
      .history = {{.loss = 0.5, .samples = 2}},
      .learnt = {.parameters = {{"w", {{2, 3}, {1, 2, 3, 4, 5, 6}}}}, .updates = 1}};
  const Bytes image = checkpoint_bytes(original);
  int refused = 0;
  for (std::size_t offset = 0; offset < image.size(); offset += 37) {
    Bytes flipped = image;
    flipped[offset] ^= std::byte{0x10};
    try {
      const Checkpoint read = checkpoint_from(flipped, "c.h5");
      ASSERT_EQ(read.learnt.parameters.at("w").values, original.learnt.parameters.at("w").values)
          << offset;
      ASSERT_EQ(read.history.at(0).loss, 0.5) << offset;
      ASSERT_EQ(to_json_text(read.settings), to_json_text(original.settings)) << offset;
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

TEST(Checkpoint, OfALaterFormatIsRefusedAsSuch) {
  const Scratch scratch;
  write_atomically(scratch / "c.h5", h5::File::in_memory({"voxtrain checkpoint", 99}).take_bytes());
  EXPECT_TRUE(
      fails_with([&] { read_checkpoint(scratch / "c.h5"); }, {"version 99", "newer voxtrain"}));
}

}  // namespace
}  // namespace voxtrain::testing
