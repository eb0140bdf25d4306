#include <unistd.h>

#include "support/support.hpp"
#include "voxtrain/cluster/folder_lock.hpp"

namespace voxtrain::testing {
namespace {

class Lock : public ::testing::Test {
 protected:
  void TearDown() override {
    for (const char* name : {"SLURM_JOB_ID", "SLURM_RESTART_COUNT"}) ::unsetenv(name);
  }

  void claim(const LockHolder& holder, std::chrono::seconds age = {}) const {
    write_atomically(scratch / ".lock.4", holder.text());
    std::filesystem::last_write_time(scratch / ".lock.4",
                                     std::filesystem::file_time_type::clock::now() - age);
  }

  [[nodiscard]] ::testing::AssertionResult is_refused(const std::string& host) const {
    return fails_with([&] { const FolderLock lock(scratch.path()); },
                      {"is being written by", host});
  }

  Scratch scratch;
  LockHolder elsewhere{.host = "far", .machine = "another", .process = "1"};
};

TEST_F(Lock, AdmitsOneWriterAndLeavesNothingBehind) {
  {
    const FolderLock first(scratch.path());
    EXPECT_TRUE(is_refused(concat("process ", ::getpid())));
    EXPECT_NO_THROW(first.check_held());
  }
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST_F(Lock, PassesOnAtOnceFromAProcessWhoseNumberWasReused) {
  LockHolder dead = LockHolder::this_process();
  dead.process_start = "1";
  claim(dead);
  EXPECT_NO_THROW(FolderLock(scratch.path()).check_held());
}

TEST_F(Lock, WaitsOutAnotherHostsSilence) {
  claim(elsewhere, std::chrono::seconds(200));
  EXPECT_TRUE(is_refused("far"));
  claim(elsewhere, std::chrono::seconds(400));
  EXPECT_NO_THROW(FolderLock(scratch.path()).check_held());
}

TEST_F(Lock, PassesOnAtOnceToTheSameSlurmJobRequeued) {
  ::setenv("SLURM_JOB_ID", "77", 1);
  ::setenv("SLURM_RESTART_COUNT", "2", 1);
  elsewhere.slurm_cluster = LockHolder::this_process().slurm_cluster;
  elsewhere.slurm_job = "77";
  elsewhere.slurm_restarts = "2";
  claim(elsewhere);
  EXPECT_TRUE(is_refused("Slurm job 77"));
  elsewhere.slurm_restarts = "1";
  claim(elsewhere);
  EXPECT_NO_THROW(FolderLock(scratch.path()).check_held());
}

TEST_F(Lock, TellsItsHolderOfATakeover) {
  const FolderLock lock(scratch.path());
  claim(elsewhere);
  EXPECT_TRUE(fails_with([&] { lock.check_held(); }, {"taken it over"}));
}

}  // namespace
}  // namespace voxtrain::testing
