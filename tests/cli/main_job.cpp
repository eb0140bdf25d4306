#include "support/process.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/plan/json.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain::testing {
namespace {

namespace fs = std::filesystem;

Json json_from(const Words& command) {
  const Ended ended = run(command + Words{"--json"});
  EXPECT_TRUE(ends(ended, 0));
  return Json::parse(ended.output);
}

std::size_t count_of(const std::string& part, const std::string& text) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1))
    ++count;
  return count;
}

TEST_F(Job, LearnsAndItsPredictionsScoreAsItsValidationDid) {
  ASSERT_TRUE(ends(
      run(train(2, "run", {"--steps", "150", "--channels", "8,16", "--learning-rate", "0.01"})), 0,
      {"mean Dice", "limited by"}));
  const Json summary = Json::parse(read_text(folder("run").summary()));
  EXPECT_GT(summary.at("mean_dice"), 0.8);
  EXPECT_EQ(summary.at("samples"), 600);

  const Words predict{"predict",
                      scratch / "run",
                      scans + "/imagesTr",
                      scratch / "masks",
                      "--held-out",
                      "--precision",
                      "fp32",
                      "--device",
                      "cpu"};
  ASSERT_TRUE(ends(run(launched(4, predict)), 0, {"predicted 3 cases"}));
  const Words evaluate{"evaluate", scratch / "masks", scans + "/labelsTr"};
  EXPECT_TRUE(
      ends(run(launched(0, evaluate)), 1, {"no prediction for 12 references", "--skip-missing"}));
  EXPECT_EQ(json_from(launched(4, evaluate + Words{"--skip-missing"})).at("cases"),
            summary.at("cases"));
  EXPECT_EQ(json_from(launched(0, {"inspect", scratch / "run"})).at("mean_dice"),
            summary.at("mean_dice"));
}

TEST_F(Job, HasTheSameLossesOnOneTwoAndThreeRanks) {
  for (const std::string recipe : {"fast", "nnunet"}) {
    for (const int ranks : {1, 2, 3})
      ASSERT_TRUE(ends(run(train(ranks, concat(recipe, ranks), {"--recipe", recipe})), 0));
    EXPECT_EQ(losses(recipe + "1").size(), 12U);
    EXPECT_TRUE(have_close_losses(recipe + "1", recipe + "2", 1e-3));
    EXPECT_TRUE(have_close_losses(recipe + "1", recipe + "3", 1e-3));
  }
}

TEST_F(Job, HasTheSameLossesWhateverTheMicroBatchAndThreads) {
  ASSERT_TRUE(ends(run(train(0, "one")), 0, {"1 sample at a time"}));
  ASSERT_TRUE(
      ends(run(train(0, "all", {"--micro-batch", "4", "--threads", "2", "--loader-threads", "3"})),
           0, {"4 samples at a time"}));
  ASSERT_TRUE(ends(run(train(0, "bf16", {"--precision", "bf16"})), 0));
  EXPECT_TRUE(have_close_losses("one", "all", 1e-3));
  EXPECT_TRUE(have_close_losses("one", "bf16", 0.02));
}

TEST_F(Job, PacksTheSameStoreOnAnyNumberOfRanks) {
  ASSERT_TRUE(ends(run(launched(3, {"pack", scans, scratch / "again", "--shard-size", "50k"})), 0,
                   {"15 cases in 4 shards"}));
  EXPECT_EQ(json_from(launched(2, {"inspect", scratch / "again"})),
            json_from(launched(0, {"inspect", store})));
}

TEST_F(Job, RefusesBadInputOnceAndBeforeAnyWork) {
  const auto refuses = [&](const Words& command, int status, const Words& parts) {
    const Ended ended = run(command);
    EXPECT_TRUE(ends(ended, status, parts));
    EXPECT_EQ(count_of("voxtrain: ", ended.errors), 1U) << ended.errors;
    EXPECT_FALSE(fs::exists(scratch / "run"));
  };
  refuses(train(3, "run", {"--batch-size", "2", "--split", "1"}), 2, {"3 ranks", "--batch-size 3"});
  refuses(train(3, "run", {"--split", "2"}), 2, {"does not divide 3 ranks", "give --split 1"});
  refuses(train(2, "run", {"--split", "half"}), 2, {"--split", "auto, or from 1 to 64"});
  refuses(train(2, "run", {"--plan-memory", "9G"}), 2, {"leave out --patch-size and --channels"});
  refuses(train(2, "run", {"--stpes", "2"}), 2, {"did you mean --steps"});
  refuses(train(2, "run", {"--patch-size", "2048"}), 1, {"2048x2048x2048", "would fit"});
  refuses(train(2, "run", {"--fold", "5"}), 2, {"folds 0 to 4"});
  refuses(launched(2, {"predict", store, scans, scratch / "run"}), 1, {"has no model.h5"});
  refuses(Words{"env", "SLURM_STEP_NUM_TASKS=4"} + train(0, "run"), 1,
          {"4 tasks", "srun --mpi=pmix"});
  fs::resize_file(Path(store) / shard_name(3), 4000);
  refuses(train(2, "run"), 1, {"shard-00003.h5", "damaged"});
  fs::remove(Path(store) / index_name);
  refuses(train(2, "run"), 1, {"unfinished"});
}

TEST_F(Job, PredictKeepsItsOwnWorkAndOverwritesNoOther) {
  ASSERT_TRUE(ends(run(train(0, "run", {"--steps", "1"})), 0));
  const Words predict = launched(
      0, {"predict", scratch / "run", scans + "/imagesTr", scratch / "masks", "--device", "cpu"});
  const Path broken = scans + "/imagesTr/phantom_000003_0000.nii.gz";
  const std::string whole = read_text(broken);
  fs::resize_file(broken, 600);
  EXPECT_TRUE(ends(run(predict), 1, {"14 of 15", broken.string(), "truncated"}));
  write_atomically(broken, whole);
  EXPECT_TRUE(ends(run(predict), 0, {"predicted 1 case", "kept 14"}));

  const Path theirs = scratch / "masks/phantom_000001.nii.gz";
  fs::copy_file(scans + "/labelsTr/phantom_000001.nii.gz", theirs,
                fs::copy_options::overwrite_existing);
  EXPECT_TRUE(ends(run(predict), 1, {theirs.string(), "--overwrite"}));
  EXPECT_EQ(read_text(theirs), read_text(scans + "/labelsTr/phantom_000001.nii.gz"));
  EXPECT_TRUE(ends(run(predict + Words{"--overwrite"}), 0, {"predicted 1 case", "kept 14"}));
  EXPECT_TRUE(
      ends(run(predict + Words{"--overwrite", "--mirror-axes", "lr"}), 0, {"predicted 15 cases"}));
}

TEST(Program, DescribesItselfAndItsRanks) {
  EXPECT_TRUE(ends(run(launched(0, {"train", "--help"})), 0, {"--train-for", "Example"}));
  EXPECT_TRUE(ends(run(launched(0, {"trian"})), 2, {"did you mean 'train'"}));
  EXPECT_EQ(count_of("hdf5 ", run(launched(2, {"--version"})).output), 1U);
  EXPECT_EQ(json_from(launched(2, {"doctor", "--device", "cpu"})).at("ranks").at(1).at("rank"), 1);
  EXPECT_EQ(json_from(launched(2, {"bench", "allreduce", "--size", "1M", "--device", "cpu"}))
                .at("sizes")
                .back()
                .at("bytes"),
            1 << 20);
  const Json step = json_from(launched(0, {"bench", "step", "--patch-size", "16", "--channels",
                                           "4,8", "--steps", "1", "--device", "cpu"}));
  EXPECT_GT(step.at("samples_per_second"), 0);
  EXPECT_GT(step.at("peak_rss_mib"), 0);
  const Json floor =
      json_from(launched(0, {"bench", "floor", "--bandwidth", "1e9", "--tflops", "1"}));
  EXPECT_NEAR(floor.at("seconds").get<double>(), 2 * 0.114, 0.002);
}

TEST(Program, WarnsOfABindingThatLeavesCoresIdle) {
  const Json free = json_from(launched(0, {"doctor", "--device", "cpu"})).at("ranks").at(0);
  NEEDS("cores", free.at("threads") >= 2);
  const std::string core = concat(std::stoi(free.at("cores").get<std::string>()));
  EXPECT_TRUE(ends(run(Words{"taskset", "-c", core} + launched(0, {"doctor", "--device", "cpu"})),
                   0, {"1 thread a rank", "idle", "--bind-to none"}));
}

TEST(RealScans, CtPacksAsPlannedTrainsAndPredictsOnItsOwnGrid) {
  NEEDS("data", !real_scans().empty());
  const Scratch scratch;
  ASSERT_TRUE(
      ends(run(launched(2, {"pack", real_scans() / "sarcoma-ct", scratch / "store"})), 0,
           {"patch 56x160x160, channels 32,64,128,256,320,320", "mean 42.3", "3.270x0.977x0.977"}));
  ASSERT_TRUE(
      ends(run(launched(2, {"train", scratch / "store", scratch / "run", "--steps", "2",
                            "--channels", "4,8,8", "--recipe", "nnunet", "--device", "cpu"})),
           0));
  const Path scan = real_scans() / "sarcoma-ct/imagesTr/STS_012_0000.nii.gz";
  ASSERT_TRUE(ends(
      run(launched(0, {"predict", scratch / "run", scan, scratch / "masks", "--device", "cpu"})),
      0));
  const NiftiSpace ours = read_nifti(scratch / "masks/STS_012.nii.gz").space;
  const NiftiSpace theirs = read_nifti(scan).space;
  EXPECT_EQ(std::tie(ours.extent, ours.srow, ours.quaternion, ours.pixdim),
            std::tie(theirs.extent, theirs.srow, theirs.quaternion, theirs.pixdim));
}

}  // namespace
}  // namespace voxtrain::testing
