// Runs that are paused, killed, starved of disk or fought over.
#include <sys/stat.h>

#include <cmath>
#include <csignal>
#include <thread>

#include "support/process.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/base/random.hpp"

namespace voxtrain::testing {
namespace {

namespace fs = std::filesystem;

class Survival : public Job {
 protected:
  /// A run that is under way, and would go on for hours.
  [[nodiscard]] std::unique_ptr<Process> start_endless(int ranks, const Words& options = {}) const {
    auto process = std::make_unique<Process>(train(ranks, "run", endless + options));
    EXPECT_TRUE(process->runs_until([&] { return fs::exists(folder("run").checkpoint()); }));
    return process;
  }

  [[nodiscard]] std::int64_t checkpointed_steps() const {
    for (const Path& file : {folder("run").checkpoint(), folder("run").previous_checkpoint()}) {
      if (fs::exists(file)) return std::ssize(read_checkpoint(file).history);
    }
    return 0;
  }

  Words endless{"--steps", "1000000", "--checkpoint-every", "5"};
};

TEST_F(Survival, TwentyKillsChangeNothing) {
  const Words options{"--steps",  "400",    "--checkpoint-every", "3",
                      "--recipe", "nnunet", "--batch-size",       "2"};
  ASSERT_TRUE(ends(run(train(2, "calm", options)), 0));
  const double step_seconds = read_results(folder("calm").results()).history.back().seconds / 400;

  Random random(20);
  const auto modified = [&] {
    std::error_code absent;
    return fs::last_write_time(folder("run").results(), absent);
  };
  for (int kill = 0; kill < 20; ++kill) {
    const std::int64_t before = checkpointed_steps();
    // The pause is a backstop: however late the kill comes, steps are left for the other kills.
    Process process(train(2, "run", options + Words{"--stop-after-steps", "19"}));
    // Most kills come among steps and writes, and some during start-up.
    const bool early = random.chance(0.2F);
    // A new run writes its results once before any step.
    if (!early)
      process.runs_until([&, last = modified()] {
        return modified() != last && fs::exists(folder("run").checkpoint());
      });
    std::this_thread::sleep_for(
        std::chrono::duration<double>(random.uniform() * (early ? 0.3 : 8 * step_seconds)));
    process.kill_all();
    const Ended ended = process.wait();
    if (early) continue;
    EXPECT_TRUE(before == 0 ||
                mentions(ended.errors, {concat("resuming after step ", before, '\n')}))
        << ended.errors;
    EXPECT_LE(std::ssize(losses("run")), checkpointed_steps());
    EXPECT_GT(checkpointed_steps(), before);
  }
  ASSERT_TRUE(ends(run(train(2, "run", options)), 0));
  EXPECT_TRUE(are_identical("calm", "run"));
}

TEST_F(Survival, PausedOnTwoRanksItResumesOnThreeAndThenOne) {
  ASSERT_TRUE(ends(run(train(2, "calm")), 0));
  ASSERT_TRUE(ends(run(train(2, "run", {"--stop-after-steps", "4"})), 75, {"after step 4"}));
  ASSERT_TRUE(ends(run(train(3, "run", {"--stop-after-steps", "4"})), 75, {"after step 8"}));
  ASSERT_TRUE(ends(run(train(1, "run")), 0));
  EXPECT_TRUE(have_close_losses("calm", "run", 1e-3));
}

TEST_F(Survival, ResumesOnMoreRanksThanItsBatchHasSamples) {
  const Words two{"--batch-size", "2"};
  ASSERT_TRUE(ends(run(train(2, "calm", two)), 0));
  ASSERT_TRUE(ends(run(train(2, "run", two + Words{"--stop-after-steps", "4"})), 75));
  ASSERT_TRUE(
      ends(run(train(3, "run", two + Words{"--split", "1"})), 0, {"1 rank with no sample"}));
  EXPECT_TRUE(are_identical("calm", "run"));
}

TEST_F(Survival, AFinishedRunKeepsItsModelUnlessItIsReallyExtended) {
  ASSERT_TRUE(ends(run(train(0, "run")), 0));
  fs::copy(scratch / "run", scratch / "bare");
  fs::remove(folder("bare").checkpoint());
  EXPECT_TRUE(ends(run(train(2, "bare")), 0, {"already finished"}));
  EXPECT_TRUE(ends(run(train(0, "bare", {"--steps", "20", "--accept-changes"})), 1,
                   {"no sound checkpoint"}));
  EXPECT_TRUE(
      ends(run(train(0, "run", {"--fold", "1", "--accept-changes"})), 1, {"no steps left"}));
  EXPECT_TRUE(are_identical("bare", "run"));
  EXPECT_TRUE(ends(
      run(train(0, "run", {"--steps", "20", "--accept-changes", "--stop-after-steps", "1"})), 75));
  EXPECT_FALSE(fs::exists(folder("run").model()));
  EXPECT_EQ(read_text(scratch / "run/model.previous.h5"), read_text(folder("bare").model()));
}

// Opening a pipe that has no other end blocks, as on a hung file system.
TEST_F(Survival, AHungWriteOrReadEndsTheJob) {
  make_folder(scratch / "run");
  ASSERT_EQ(::mkfifo(draft_of(folder("run").checkpoint()).c_str(), 0600), 0);
  EXPECT_TRUE(ends(run(train(2, "run", {"--deadline", "2s"})), 1,
                   {"rank 0 on", "a write has not ended in 2.0s"}));
  ASSERT_EQ(::mkfifo((scratch / "list.csv").c_str(), 0600), 0);
  const Words pack{"pack", scratch / "list.csv", scratch / "other", "--deadline", "0.1s"};
  EXPECT_TRUE(ends(run(launched(0, pack)), 1, {"rank 0 on", "stuck"}));
}

TEST_F(Survival, ASignalToAnyRankPausesThemAll) {
  for (const int number : {SIGUSR1, SIGTERM}) {
    fs::remove_all(scratch / "run");
    const auto process = start_endless(2);
    process->signal_rank(1, number);
    const Ended ended = process->wait();
    EXPECT_TRUE(ends(ended, 75, {concat("on a signal after step ", checkpointed_steps(), ';')}));
    EXPECT_EQ(std::ssize(losses("run")), checkpointed_steps());
  }
}

TEST_F(Survival, PausesNearTheEndOfItsAllocation) {
  const Words in_allocation{"env", concat("SLURM_JOB_END_TIME=", std::time(nullptr) + 2)};
  EXPECT_TRUE(ends(run(in_allocation + train(0, "run", endless)), 75, {"end of the allocation"}));
}

TEST_F(Survival, ValidationIsPausedAndResumedToo) {
  ASSERT_TRUE(ends(run(train(0, "calm", {"--steps", "1"})), 0));
  const Words hurried = train(0, "run", {"--steps", "1", "--stop-after", "0.0001s"});
  EXPECT_TRUE(ends(run(hurried), 75, {"1 of 3 cases validated"}));
  EXPECT_TRUE(ends(run(hurried), 75, {"2 of 3 cases validated"}));
  EXPECT_TRUE(ends(run(hurried), 0));
  EXPECT_TRUE(are_identical("calm", "run"));
}

TEST_F(Survival, ATimedScheduleSumsItsRestartsAndEndsWhenItsTimeIsUp) {
  const auto timed = [&](const std::string& name, const std::string& time) {
    return launched(0, {"train", store, scratch / name, "--channels", "4,8", "--train-for", time,
                        "--device", "cpu"});
  };
  ASSERT_TRUE(ends(run(timed("long", "1h") + Words{"--stop-after-steps", "10"}), 75));
  ASSERT_TRUE(ends(run(timed("long", "1h") + Words{"--stop-after-steps", "1"}), 75));
  const History resumed = read_results(folder("long").results()).history;
  EXPECT_GT(resumed.at(10).seconds, resumed.at(9).seconds);

  ASSERT_TRUE(ends(run(timed("short", "1s")), 0));
  const History history = read_results(folder("short").results()).history;
  EXPECT_EQ(std::ranges::count_if(history, [](const auto& step) { return step.seconds >= 1; }), 1);
}

TEST_F(Survival, ChangesAreRefusedByNameUnlessAskedFor) {
  ASSERT_TRUE(ends(run(train(0, "run")), 0));
  const auto written = fs::last_write_time(folder("run").results());
  EXPECT_TRUE(ends(run(train(2, "run")), 0, {"already finished"}));
  const Words changes{"--steps", "14", "--channels", "4,6"};
  EXPECT_TRUE(ends(run(train(0, "run", changes)), 1,
                   {"--steps: 14, was 12", "channels 4,6", "--accept-changes"}));
  store = scratch / "other";
  ASSERT_TRUE(ends(run(launched(0, {"pack", scans, store, "--spacing", "1.01"})), 0));
  EXPECT_TRUE(ends(run(train(0, "run")), 1, {"the store's contents"}));
  EXPECT_EQ(fs::last_write_time(folder("run").results()), written);
  EXPECT_TRUE(ends(run(train(0, "run", changes + Words{"--accept-changes"})), 0,
                   {"trained 2 steps", "starting afresh", "encoder.1.0.conv.weight"}));
}

TEST_F(Survival, ADamagedCheckpointFallsBackToThePreviousOne) {
  ASSERT_TRUE(ends(run(train(2, "calm")), 0));
  ASSERT_TRUE(
      ends(run(train(2, "run", {"--stop-after-steps", "6", "--checkpoint-every", "4"})), 75));
  const Path checkpoint = folder("run").checkpoint();
  const auto weights =
      read_checkpoint(checkpoint).learnt.parameters.at("encoder.1.0.conv.weight").values;
  flip_bit(checkpoint,
           read_text(checkpoint)
                   .find(std::string_view(reinterpret_cast<const char*>(weights.data()), 32)) +
               5);
  EXPECT_TRUE(ends(run(train(2, "run")), 0, {"warning", "damaged", "resuming after step 4"}));
  EXPECT_TRUE(are_identical("calm", "run"));

  fs::remove(folder("run").summary());  // a finished run would need no checkpoint
  for (const Path& file : {checkpoint, folder("run").previous_checkpoint()})
    fs::resize_file(file, 100);
  EXPECT_TRUE(ends(run(train(2, "run")), 1, {"no sound checkpoint"}));
}

TEST_F(Survival, AFullDiskKeepsTheLastGoodCheckpoint) {
  ASSERT_TRUE(ends(run(train(2, "calm")), 0));
  ASSERT_TRUE(ends(run(train(2, "run", {"--stop-after-steps", "4"})), 75));
  fs::create_symlink("/dev/full", draft_of(folder("run").checkpoint()));
  EXPECT_TRUE(ends(run(train(2, "run", {"--checkpoint-every", "2"})), 1,
                   {"checkpoint.h5", "No space left", "free some space"}));
  EXPECT_EQ(checkpointed_steps(), 4);
  ASSERT_TRUE(ends(run(train(2, "run")), 0));
  EXPECT_TRUE(are_identical("calm", "run"));
}

TEST_F(Survival, AStoppedRankIsNamedAndEndsTheJob) {
  const auto process = start_endless(3, {"--deadline", "3s"});
  process->signal_rank(1, SIGSTOP);
  EXPECT_TRUE(
      ends(process->wait(), 1, {"no sign of life for 3.0s from rank 1 on " + host_name() + ";"}));
}

TEST_F(Survival, AKilledRankEndsTheJobAndItsSuccessorTakesOverAtOnce) {
  const auto process = start_endless(2);
  process->signal_rank(0, SIGKILL);
  EXPECT_TRUE(ends(process->wait(), 128 + SIGKILL, {"rank 0", host_name()}));
  EXPECT_TRUE(
      ends(run(train(2, "run", endless + Words{"--stop-after-steps", "1"})), 75, {"resuming"}));
}

TEST_F(Survival, ASecondWriterIsRefusedAndHarmsNothing) {
  const auto first = start_endless(0);
  EXPECT_TRUE(ends(run(train(2, "run", endless)), 1, {"is being written by", host_name()}));
  first->signal(SIGTERM);
  EXPECT_TRUE(ends(first->wait(), 75));
}

TEST_F(Survival, ASeriesOfNonFiniteGradientsStopsTheRunAndNamesTheCases) {
  const Words reckless{"--steps", "100", "--recipe", "nnunet", "--learning-rate", "1e38"};
  EXPECT_TRUE(ends(run(train(2, "run", reckless)), 1,
                   {"was skipped", "not finite in steps", "phantom_0000", "--learning-rate"}));
  EXPECT_FALSE(fs::exists(folder("run").model()));
  EXPECT_FALSE(std::isfinite(read_results(folder("run").results()).history.back().gradient_norm));
}

TEST_F(Survival, AnInterruptedPredictLeavesWholeFilesAndGoesOn) {
  ASSERT_TRUE(ends(run(train(0, "run", {"--steps", "1"})), 0));
  ASSERT_TRUE(
      ends(run(launched(0, {"synth", scratch / "many", "--cases", "40", "--size", "32"})), 0));
  const Words predict = launched(0, {"predict", scratch / "run", scratch / "many/imagesTr",
                                     scratch / "masks", "--device", "cpu", "--threads", "1"});
  Process first(predict);
  ASSERT_TRUE(
      first.runs_until([&] { return fs::exists(scratch / "masks/phantom_000000.nii.gz"); }));
  first.signal(SIGTERM);
  EXPECT_TRUE(ends(first.wait(), 75, {"paused"}));
  const std::size_t finished = list_folder(scratch / "masks").size();
  EXPECT_TRUE(ends(run(predict), 0, {concat("kept ", finished, " from before")}));
  EXPECT_TRUE(ends(run(launched(0, {"evaluate", scratch / "masks", scratch / "many/labelsTr"})), 0,
                   {"40 cases"}));
}

}  // namespace
}  // namespace voxtrain::testing
