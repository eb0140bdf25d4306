#include "../../src/predict/stamps.hpp"

#include "support/support.hpp"

namespace voxtrain::testing {
namespace {

TEST(Journals, OfTwoRanksMergeWithoutALineThatAKillCutShort) {
  const Scratch scratch;
  Journal(scratch.path(), 0).add("first", {0.25F, 0.75F});
  {
    Journal journal(scratch.path(), 1);
    journal.add("second", {1});
    journal.add("third", {0.125F});
  }
  const Path killed = scratch / ".predictions.stamps.1";
  std::filesystem::resize_file(killed, std::filesystem::file_size(killed) - 3);

  const Journal::Entries expected{{"first", {0.25F, 0.75F}}, {"second", {1}}};
  EXPECT_EQ(Journal::parse(Journal::merge(scratch.path())), expected);
  EXPECT_FALSE(std::filesystem::exists(killed));
  EXPECT_EQ(Journal::parse(Journal::read(scratch.path())), expected);
}

TEST(Journals, SayThatARowWasTrainedOnOnlyIfItsNumbersAreTheirs) {
  const Scratch scratch;
  Journal journal(scratch.path(), 0);
  journal.add(concat(prediction_stamp, trained_mark, case_mark("a")), {0.5F});
  journal.add(concat(prediction_stamp, trained_mark, case_mark("b")), {0.5F});
  journal.add(concat(prediction_stamp, case_mark("c")), {0.5F});
  EXPECT_EQ(trained_rows(scratch / "predictions.csv", {"a", "b", "c"}, {0.5F, 0.25F, 0.5F}),
            (std::vector<std::uint8_t>{1, 0, 0}));
}

}  // namespace
}  // namespace voxtrain::testing
