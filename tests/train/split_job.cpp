// Samples and scans that several ranks share.
#include <csignal>

#include "support/process.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/plan/json.hpp"

namespace voxtrain::testing {
namespace {

namespace fs = std::filesystem;

class SplitJob : public Job {
 protected:
  [[nodiscard]] double score(const std::string& run_name) const {
    return read_results(folder(run_name).results()).final_score().value_or(-1);
  }

  [[nodiscard]] Words predict(int ranks, const Path& input, const std::string& output,
                              const Words& options = {}) const {
    return launched(ranks,
                    Words{"predict", scratch / "run", input, scratch / output, "--probabilities",
                          "--precision", "fp32", "--device", "cpu", "--threads", "1"} +
                        options);
  }

  [[nodiscard]] ::testing::AssertionResult predict_alike(const std::string& one,
                                                         const std::string& other) const {
    int files = 0;
    for (const auto& entry : fs::directory_iterator(scratch / one / "probabilities")) {
      const Scan ours = read_nifti(entry.path());
      const Scan theirs = read_nifti(scratch / other / "probabilities" / entry.path().filename());
      if (!std::ranges::equal(ours.channels.at(1).values, theirs.channels.at(1).values,
                              [](float a, float b) { return std::abs(a - b) < 1e-5; }))
        return ::testing::AssertionFailure() << entry.path() << " differs";
      ++files;
    }
    return ::testing::AssertionResult(files > 0) << "there is no prediction";
  }

  const Words windows{"--patch-size", "8x12x8", "--steps", "3"};
};

TEST_F(SplitJob, HasTheLossesAndTheScoreOfWholeSamples) {
  for (const std::string recipe : {"fast", "nnunet"}) {
    const Words options{"--recipe", recipe, "--channels", "4,8,8", "--steps", "6"};
    ASSERT_TRUE(ends(run(train(0, recipe, options)), 0));
    for (const auto& [ranks, parts] : {std::pair{2, 2}, {3, 3}, {4, 2}}) {
      const std::string name = concat(recipe, ranks);
      ASSERT_TRUE(ends(
          run(train(ranks, name,
                    options + Words{"--split", concat(parts), "--validate-every", "4"})),
          0, {concat("each sample over ", parts, " ranks"), counted(ranks / parts, "replica")}));
      EXPECT_TRUE(have_close_losses(recipe, name, 1e-4)) << name;
      EXPECT_NEAR(score(name), score(recipe), 1e-3) << name;
    }
  }
}

TEST_F(SplitJob, ResumesUnderAnyOtherSplitAndSplitsWhenRanksOutnumberTheBatch) {
  const Words two{"--batch-size", "2"};
  const Words briefly = two + Words{"--stop-after-steps", "3"};
  ASSERT_TRUE(ends(run(train(0, "calm", two)), 0));
  ASSERT_TRUE(ends(run(train(2, "run", briefly + Words{"--split", "2"})), 75));
  ASSERT_TRUE(
      ends(run(train(3, "run", briefly)), 75, {"over 3 ranks", "outnumber the batch of 2"}));
  ASSERT_TRUE(
      ends(run(train(6, "run", briefly + Words{"--split", "2"})), 75, {"2 ranks with no sample"}));
  ASSERT_TRUE(ends(run(train(2, "run", two)), 0, {"resuming after step 9"}));
  EXPECT_TRUE(have_close_losses("calm", "run", 1e-4));
}

TEST_F(SplitJob, SplitsAPatchThatOneRankCannotHold) {
  // A limit on a rank's addresses stands for a device's memory.
  const Words limited{"prlimit",
                      "--as=2600000000",
                      VOXTRAIN_PROGRAM,
                      "train",
                      store,
                      scratch / "run",
                      "--patch-size",
                      "160",
                      "--channels",
                      "16,16",
                      "--steps",
                      "1",
                      "--fold",
                      "all",
                      "--batch-size",
                      "2",
                      "--device",
                      "cpu",
                      "--threads",
                      "1",
                      "--precision",
                      "fp32"};
  EXPECT_TRUE(ends(run(limited), 1, {"would fit", "or --split"}));
  EXPECT_TRUE(ends(run(launched(2, limited, "env")), 0,
                   {"each sample over 2 ranks", "does not fit in fewer"}));
}

TEST_F(SplitJob, EndsWhenAPartIsKilledOrStopped) {
  for (const int number : {SIGKILL, SIGSTOP}) {
    fs::remove_all(scratch / "run");
    Process process(train(
        2, "run",
        {"--split", "2", "--steps", "1000000", "--checkpoint-every", "5", "--deadline", "2s"}));
    ASSERT_TRUE(process.runs_until([&] { return fs::exists(folder("run").checkpoint()); }));
    process.signal_rank(1, number);
    const Ended ended = process.wait();
    EXPECT_NE(ended.status, 0);
    EXPECT_TRUE(number == SIGKILL || mentions(ended.errors, {"no sign of life", "rank 1"}))
        << ended.errors;
  }
}

TEST_F(SplitJob, PredictsTheSameWithWindowsDealtOrSplit) {
  ASSERT_TRUE(ends(run(train(0, "run", windows)), 0));
  const Path all = scans + "/imagesTr";
  const Path one = all / "phantom_000003_0000.nii.gz";
  ASSERT_TRUE(ends(run(predict(0, all, "alone", {"--mirror-axes", "ap"})), 0));
  for (const auto& [ranks, parts, input] :
       {std::tuple{3, "auto", one}, {4, "2", one}, {4, "2", all}, {4, "1", all}}) {
    fs::remove_all(scratch / "shared");
    const Words command =
        predict(ranks, input, "shared", {"--mirror-axes", "ap", "--split", parts});
    const std::string count = input == one ? "1" : "15";
    ASSERT_TRUE(ends(run(command), 0, {concat("predicted ", count, " case")}));
    EXPECT_TRUE(predict_alike("shared", "alone")) << ranks << ' ' << parts;
    EXPECT_TRUE(ends(run(command), 0, {"predicted 0 cases", "kept " + count}));
  }
}

TEST_F(SplitJob, ABadScanOrAnUnwritableFolderLeavesNoPartWaiting) {
  ASSERT_TRUE(ends(run(train(0, "run", windows)), 0));
  const Path all = scans + "/imagesTr";
  for (const char* name : {"phantom_000003_0000.nii.gz", "phantom_000014_0000.nii.gz"})
    fs::resize_file(all / name, 600);
  EXPECT_TRUE(
      ends(run(predict(4, all, "masks", {"--split", "2"})), 1, {"13 of 15", "2 bad cases"}));
  make_folder(draft_of(scratch / "blocked/phantom_000001.nii.gz"));
  EXPECT_TRUE(ends(run(predict(4, all, "blocked", {"--split", "2"})), 1, {"phantom_000001"}));
}

TEST_F(SplitJob, DoctorAndTheBenchmarksKnowOfIt) {
  EXPECT_TRUE(ends(run(launched(4, {"doctor", "--device", "cpu", "--split", "2"})), 0,
                   {"part 1 of replica 1", "halo of 1.0 MiB: correct"}));
  const Ended step =
      run(launched(4, {"bench", "step", "--patch-size", "16", "--channels", "4,8", "--steps", "1",
                       "--device", "cpu", "--batch-size", "2", "--json"}));
  ASSERT_TRUE(ends(step, 0));
  EXPECT_EQ(Json::parse(step.output).at("split"), 2);
  EXPECT_TRUE(ends(run(launched(0, {"bench", "floor", "--split", "4"})), 0, {"exchange"}));
}

}  // namespace
}  // namespace voxtrain::testing
