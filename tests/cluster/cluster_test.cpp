#include <unistd.h>

#include "support/support.hpp"
#include "voxtrain/cluster/cores.hpp"
#include "voxtrain/cluster/folder_lock.hpp"

namespace voxtrain::testing {
namespace {

std::vector<int> threads_for(const std::vector<Cores>& bindings, int usable) {
  std::vector<int> threads(bindings.size());
  for (int rank = 0; rank < std::ssize(bindings); ++rank)
    threads[rank] = divide_cores(bindings, rank, usable).threads;
  return threads;
}

TEST(Cores, AreSharedWithoutOversubscription) {
  const Cores all{0, 1, 2, 3, 4, 5, 6, 7};
  EXPECT_EQ(threads_for({all, all, all}, 8), (std::vector{3, 3, 2}));
  EXPECT_EQ(threads_for({{0, 1, 2, 3}, {0, 1, 2, 3}, {4, 5, 6, 7}}, 8), (std::vector{2, 2, 4}));
  EXPECT_EQ(threads_for({all, all}, 4), (std::vector{2, 2}));
  EXPECT_EQ(threads_for({{0}, {0}, {0}}, 1), (std::vector{1, 1, 1}));
  EXPECT_EQ(divide_cores({{0}, {1}}, 0, 8).idle_on_node, 6);
  EXPECT_EQ(show_cores({0, 1, 2, 5, 7, 8}), "0-2,5,7-8");
}

TEST(Cores, ABindingNarrowsToThoseNearADevice) {
  const Scratch devices;
  const Cores own = bind_near("unknown", devices.path());
  make_folder(devices / "gpu");
  write_atomically(devices / "gpu/local_cpulist", concat(own.back(), ",5000-5003\n"));
  std::jthread([&] { EXPECT_EQ(bind_near("gpu", devices.path()), Cores{own.back()}); }).join();
}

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
