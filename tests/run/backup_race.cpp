#include "voxtrain/run/backup.hpp"

#include <gtest/gtest.h>

#include "../support/racing.hpp"
#include "../support/scratch.hpp"
#include "voxtrain/run/background_writer.hpp"

namespace voxtrain::testing {
namespace {

class BackupRace : public ::testing::Test {
 protected:
  void let_the_backup_settle() const {
    while (backup.is_busy()) std::this_thread::yield();
  }

  Scratch scratch;
  RunFolder folder{scratch / "run"};
  RunFolder copy{scratch / "copy"};
  FolderLock lock{folder.path};
  Backup backup{copy.path, folder, std::nullopt, 10};
  BackgroundWriter writer{lock, &backup};
};

TEST_F(BackupRace, EndsWithTheLastOfWhatTwoThreadsWrote) {
  constexpr int last = 15;
  race(2, [&](int thread) {
    for (int turn = 0; turn <= last; ++turn) {
      if (thread == 0) {
        const Bytes content = bytes_of(concat(turn));
        writer.start({{folder.checkpoint(), content, folder.previous_checkpoint()},
                      {folder.results(), content}});
        EXPECT_FALSE(writer.has_failed());
      } else {
        write_atomically(folder.scores(), concat(turn));
        backup.mark(folder.scores());
        backup.retry();
        EXPECT_EQ(backup.failure(), std::nullopt);
      }
    }
  });
  writer.finish();
  let_the_backup_settle();
  for (const Path& file : {copy.checkpoint(), copy.results(), copy.scores()})
    EXPECT_EQ(read_text(file), concat(last)) << file;
  EXPECT_EQ(read_text(folder.previous_checkpoint()), concat(last - 1));
}

TEST_F(BackupRace, WhatCouldNotBeCopiedIsKeptForARetry) {
  make_folder(copy.results() / "in the way");
  writer.start({{folder.results(), bytes_of("results")}, {folder.summary(), bytes_of("summary")}});
  writer.finish();
  let_the_backup_settle();
  EXPECT_NE(backup.failure(), std::nullopt);
  EXPECT_FALSE(std::filesystem::exists(copy.summary()));

  std::filesystem::remove_all(copy.results());
  backup.retry();
  let_the_backup_settle();
  EXPECT_EQ(backup.failure(), std::nullopt);
  EXPECT_EQ(read_text(copy.results()) + read_text(copy.summary()), "resultssummary");
}

TEST_F(BackupRace, AFailedWriteStopsThoseAfterIt) {
  make_folder(folder.checkpoint() / "in the way");
  writer.start({{folder.checkpoint(), bytes_of("checkpoint")}});
  writer.start({{folder.summary(), bytes_of("summary")}});
  EXPECT_THROW(writer.finish(), Error);
  EXPECT_FALSE(std::filesystem::exists(folder.summary()));
}

}  // namespace
}  // namespace voxtrain::testing
