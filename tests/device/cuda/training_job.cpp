// The whole program on the CUDA device, under the harness.
#include <regex>
#include "support/process.hpp"

namespace voxtrain::testing {
namespace {

class CudaJob : public Job {
 protected:
  [[nodiscard]] Words train_on_gpus(int ranks, const std::string& run_name,
                                    const Words& options = {}) const {
    return train(ranks, run_name, small + Words{"--device", "cuda", "--deterministic"} + options,
                 VOXTRAIN_HARNESS);
  }

  /// Two ranks, each with its own environment and words.
  static Words two_ranks(const Words& first, const Words& second) {
    return launched(1, first, "env") + Words{":", "-n", "1", "env"} + second;
  }

  // The ranks get two samples and one, and the learning rate changes at every step.
  Words small{"--patch-size", "8x8x16", "--steps", "8", "--batch-size", "3", "--recipe", "nnunet"};
};

TEST_F(CudaJob, TwoRanksMatchTheCpuCapturedOrNot) {
  ASSERT_TRUE(ends(run(train(2, "cpu", small)), 0));
  ASSERT_TRUE(ends(run(train_on_gpus(2, "captured")), 0, {"device: cuda"}));
  ASSERT_TRUE(ends(run(train_on_gpus(2, "direct", {"--no-capture"})), 0));
  EXPECT_TRUE(have_close_losses("cpu", "captured", 1e-4));
  EXPECT_TRUE(are_identical("captured", "direct"));
  EXPECT_NEAR(read_results(folder("captured").results()).final_score().value_or(-1),
              read_results(folder("cpu").results()).final_score().value_or(1), 1e-3);
}

TEST_F(CudaJob, SplitSamplesMatchWholeOnesOnTheCpuCapturedOrNot) {
  for (const std::string recipe : {"nnunet", "fast"}) {
    const Words options{"--recipe",           recipe, "--steps", "4", "--batch-size", "2",
                        "--stop-after-steps", "3"};
    ASSERT_TRUE(ends(run(train(0, recipe, small + options)), 75));
    // Muon deals its filters to the ranks, so it is the one to meet replicas too.
    for (const auto& [ranks, parts] : {std::pair{recipe == "fast" ? 4 : 2, "2"}, {3, "3"}}) {
      const std::string name = concat(recipe, ranks);
      const Words split = options + Words{"--split", parts};
      ASSERT_TRUE(
          ends(run(train_on_gpus(ranks, name, split)), 75, {"device: cuda", "each sample over"}));
      ASSERT_TRUE(
          ends(run(train_on_gpus(ranks, name + "-direct", split + Words{"--no-capture"})), 75));
      EXPECT_TRUE(have_close_losses(recipe, name, 1e-4)) << name;
      EXPECT_EQ(losses(name), losses(name + "-direct")) << name;
    }
  }
  // Three cases on two replicas, so that the last one's windows are dealt as well as split.
  ASSERT_TRUE(ends(
      run(train(0, "fast", {"--patch-size", "8x8x16", "--steps", "4", "--batch-size", "2"})), 0));
  ASSERT_TRUE(ends(
      run(train_on_gpus(4, "fast4",
                        {"--recipe", "fast", "--steps", "4", "--batch-size", "2", "--split", "2"})),
      0));
  EXPECT_NEAR(read_results(folder("fast4").results()).final_score().value_or(-1),
              read_results(folder("fast").results()).final_score().value_or(1), 1e-3);
}

TEST_F(CudaJob, SumsAndHalosKeepOneOrderWhereNcclDoesNot) {
  const Words split{"--recipe", "fast", "--steps", "3", "--batch-size", "1", "--split", "2"};
  ASSERT_TRUE(ends(run(train_on_gpus(2, "new", split)), 0));
  for (const std::string setting : {"HARNESS_NCCL_VERSION=22005", "NCCL_LAUNCH_ORDER_IMPLICIT=0"}) {
    ASSERT_TRUE(ends(run(Words{"env", setting} + train_on_gpus(2, setting, split)), 0));
    EXPECT_TRUE(are_identical("new", setting));
  }
}

TEST_F(CudaJob, ABf16MuonRunResumesExactlyAndOnOtherRanks) {
  const Words muon{"--recipe", "fast", "--precision", "bf16", "--steps", "4"};
  const Words pause = muon + Words{"--stop-after-steps", "2"};
  ASSERT_TRUE(ends(run(train_on_gpus(2, "whole", muon)), 0));
  for (const std::string name : {"same", "other"})
    ASSERT_TRUE(ends(run(train_on_gpus(2, name, pause)), 75));
  ASSERT_TRUE(ends(run(train_on_gpus(2, "same", muon)), 0));
  ASSERT_TRUE(ends(run(train_on_gpus(3, "other", muon)), 0));
  EXPECT_TRUE(are_identical("whole", "same"));
  EXPECT_TRUE(have_close_losses("whole", "other", 1e-3));
}

TEST_F(CudaJob, ABf16MuonStepSendsSixBytesAWeightAsTheModelCounts) {
  const Words network{"--recipe",   "fast",  "--patch-size", "8",
                      "--channels", "16,32", "--batch-size", "3"};
  const auto total_in = [](const std::string& text, const char* pattern) {
    const std::regex number(pattern);
    double total = 0;
    for (std::sregex_iterator found(text.begin(), text.end(), number), end; found != end; ++found)
      total += std::stod((*found)[1]);
    return total;
  };
  const auto sent_in = [&](const char* steps) {
    const Words bench{"bench", "step", "--precision", "bf16", "--deterministic", "--steps", steps};
    return total_in(
        run(Words{"env", "HARNESS_COUNTS_BYTES=1"} + launched(3, bench + network, VOXTRAIN_HARNESS))
            .errors,
        "harness sent ([0-9]+) bytes");
  };
  const auto modelled = [&](const Words& options) {
    return total_in(
        run(launched(0, Words{"bench", "floor", "--json", "--ranks", "3"} + network + options))
            .output,
        "sent_bytes\": ([0-9.]+)");
  };
  const double counted = (sent_in("2") - sent_in("1")) / 3;
  EXPECT_NEAR(counted, modelled({}), 2);
  // SGD's all-reduce sends eight.
  EXPECT_NEAR(counted / modelled({"--recipe", "nnunet"}), 6.0 / 8, 0.01);
}

TEST_F(CudaJob, ACheckpointMovesBetweenTheDevices) {
  const Words muon{"--recipe", "fast"};
  ASSERT_TRUE(ends(run(train(2, "cpu", small + muon)), 0));
  ASSERT_TRUE(ends(run(train(1, "moved", small + muon + Words{"--stop-after-steps", "2"})), 75));
  ASSERT_TRUE(ends(
      run(train_on_gpus(2, "moved", muon + Words{"--stop-after-steps", "4", "--micro-batch", "1"})),
      75, {"resuming after step 2"}));
  ASSERT_TRUE(ends(run(train(3, "moved", small + muon)), 0, {"resuming after step 6"}));
  EXPECT_TRUE(have_close_losses("cpu", "moved", 1e-4));
}

TEST_F(CudaJob, ThreeRanksShareMuonsFiltersOnOneGpuAndWithNccl226) {
  const Words muon{"--recipe", "fast"};
  ASSERT_TRUE(ends(run(train(1, "cpu", small + muon)), 0));
  ASSERT_TRUE(ends(run(Words{"env", "HARNESS_GPUS=1", "HARNESS_NCCL_VERSION=22602"} +
                       train_on_gpus(3, "shared", muon + Words{"--share-gpu"})),
                   0));
  EXPECT_TRUE(have_close_losses("cpu", "shared", 1e-4));
}

TEST_F(CudaJob, ALinkThatFailsOrHangsEndsTheJobWithTheCause) {
  const Words long_run = train_on_gpus(2, "run", {"--steps", "100", "--deadline", "2s"});
  EXPECT_TRUE(ends(run(Words{"env", "HARNESS_NCCL_FAULT=error"} + long_run), 1,
                   {"voxtrain: rank", "NCCL failed", "a link that the harness cut"}));
  EXPECT_TRUE(
      ends(run(Words{"env", "HARNESS_NCCL_FAULT=hang"} + long_run), 1, {"voxtrain: rank", "2.0s"}));
}

TEST_F(CudaJob, AMismatchedCollectiveIsCaught) {
  const Words bench{VOXTRAIN_HARNESS, "bench", "allreduce", "--device", "cuda", "--size"};
  EXPECT_TRUE(ends(run(two_ranks(bench + Words{"64k"}, bench + Words{"64k"})), 0, {"64.0 KiB"}));
  EXPECT_TRUE(ends(run(two_ranks(bench + Words{"64k"}, bench + Words{"32k"})), 1,
                   {"collectives do not match"}));
}

TEST_F(CudaJob, EveryRankGetsAGpuOfItsOwnOrTheJobIsRefused) {
  const Words doctor{VOXTRAIN_HARNESS, "doctor"};
  const Words one{"HARNESS_GPUS=1"};
  const Words none{"HARNESS_GPUS=0"};
  EXPECT_TRUE(ends(run(two_ranks(doctor, doctor)), 0,
                   {"since every rank has a GPU", "ffff:01:00.0", "NCCL", "correct"}));
  EXPECT_TRUE(ends(run(two_ranks(one + doctor, one + Words{"HARNESS_FIRST_GPU=1"} + doctor)), 0,
                   {"sees only its own GPU"}));
  EXPECT_TRUE(
      ends(run(two_ranks(one + doctor, one + doctor)), 1, {"would share a GPU with rank 0"}));
  EXPECT_TRUE(
      ends(run(two_ranks(doctor, none + doctor)), 1, {"other ranks have GPUs, but rank 1"}));
  EXPECT_TRUE(ends(run(two_ranks(none + doctor, none + doctor)), 0,
                   {"device: cpu", "since no GPU is visible"}));
  EXPECT_TRUE(
      ends(run(Words{"env", "CUDA_VISIBLE_DEVICES="} + launched(0, {"doctor", "--device", "cuda"})),
           1, {"has no usable GPU"}));
}

TEST_F(CudaJob, AStepTooLargeForTheCardIsRefusedWithOneThatFits) {
  EXPECT_TRUE(ends(
      run(train_on_gpus(0, "run",
                        {"--patch-size", "640", "--channels", "32,64,128", "--precision", "bf16"})),
      1, {"640x640x640", "GiB free on the cuda", "would fit", "or --split"}));
}

}  // namespace
}  // namespace voxtrain::testing
