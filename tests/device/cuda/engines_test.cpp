// Choosing among cuDNN's engines, and remembering the choice.
#include "check/full_size.hpp"
#include "check/views.hpp"
#include "fixture.hpp"
#include "plans.hpp"

namespace voxtrain::testing {
namespace {

class Engines : public UnderHarness {
 protected:
  Engines() {
    Trial trial({DType::bf16, 8});
    one_convolution.build(trial);
    op = std::get<ConvForward>(trial.forward.at(0));
    engines = cuda::find_plans(nullptr, cuda::problem_of(op), {.workspace_cap = 1U << 30U});
  }

  /// How many times cuDNN is called to set up the convolution and run it once.
  std::int64_t calls_with(const CudaOptions& options) {
    const std::int64_t before = harness::counts().convolutions;
    check_case(one_convolution, DType::bf16, *make_device(options));
    return harness::counts().convolutions - before;
  }

  OperatorCase one_convolution{
      "", [](Trial& trial) {
        trial.differentiate({trial.convolve("c", trial.variable(2, {4, 6, 8}, 32), 32, {3, 3, 3})});
        trial.backward.clear();
      }};
  ConvForward op;
  std::vector<cuda::Plan> engines;
  Scratch scratch;
  Path cache = scratch / "new folder" / "engines.txt";
};

TEST_F(Engines, AreAllTimed) {
  const auto timed = std::ranges::count(engines, false, &cuda::Plan::is_spare);
  EXPECT_GT(timed, 8);
  EXPECT_GE(calls_with({}), 2 * timed);
}

TEST_F(Engines, EveryViewGivesTheOperatorTablesResults) {
  const auto met = check_views([this](const CudaOptions& options) { return make_device(options); });
  std::set<std::string> all{"data turned", "data shuffled", "data folded-2-1"};
  for (const std::string fold : {"1-2", "2-2", "1-4", "4-4"})
    all.insert({"forward folded-" + fold, "weight folded-" + fold, "data turned-folded-" + fold});
  for (const std::string view :
       {"folded-2-1", "unpadded-folded-8-8", "unpadded-folded-4-4", "unpadded-folded-2-2"})
    all.insert({"forward " + view, "weight " + view});
  EXPECT_EQ(met, all);
}

TEST_F(Engines, AViewThatIsFastestIsChosenAndRemembered) {
  harness::settings().wide_engines_are_quick = true;
  std::vector<TrialRecord> trials;
  const CudaOptions options{.engine_cache = cache,
                            .on_trial = [&](const TrialRecord& trial) { trials.push_back(trial); }};
  calls_with(options);
  ASSERT_EQ(trials.size(), 1U);
  EXPECT_TRUE(trials[0].chosen.starts_with("folded-")) << trials[0].chosen;
  EXPECT_TRUE(read_text(cache).starts_with(trials[0].chosen + ' '));
  const auto plain = std::ranges::count(engines, false, &cuda::Plan::is_spare);
  EXPECT_GT(std::ssize(trials[0].seconds), plain);
  EXPECT_LE(std::ssize(trials[0].seconds), plain + 12);
  EXPECT_EQ(calls_with(options), 1);
}

TEST_F(Engines, OneThatIsWrongIsPassedOverWhetherChosenByTimeOrByRule) {
  harness::settings().broken_engine = engines.front().name.number;
  EXPECT_NO_THROW(calls_with({}));
  EXPECT_EQ(calls_with({.deterministic = true}), 3);
}

TEST_F(Engines, AFaultThatAllShareIsCaught) {
  harness::settings().engines_stop_short = true;
  for (const bool deterministic : {false, true})
    EXPECT_TRUE(fails_with([&] { calls_with({.deterministic = deterministic}); },
                           {"no cuDNN engine gave the right result", "bf16 forward of 2 x 4x6x8"}));
}

TEST_F(Engines, TheOperatorTableSeesTf32) {
  const auto device = make_device();
  EXPECT_NO_THROW(check_case(one_convolution, DType::f32, *device));
  harness::settings().engines_use_tf32 = true;
  EXPECT_TRUE(fails_with([&] { check_case(one_convolution, DType::f32, *device); }, {"element"}));
}

TEST_F(Engines, TheFullSizeCheckCatchesOneThatGoesWrongLater) {
  const auto device = make_device({});
  EXPECT_NO_THROW(check_at_spots(*device, op));
  harness::settings().engines_stop_short = true;
  EXPECT_TRUE(fails_with([&] { check_at_spots(*device, op); }, {"element 12287 is"}));
}

TEST_F(Engines, AChoiceIsRememberedForTheSameCardAlone) {
  EXPECT_GT(calls_with({.engine_cache = cache}), 8);
  EXPECT_EQ(calls_with({.engine_cache = cache}), 1);
  EXPECT_EQ(calls_with({.deterministic = true, .engine_cache = cache}), 2);
  harness::settings().multiprocessors = 2;
  EXPECT_GT(calls_with({.engine_cache = cache}), 8);
  EXPECT_EQ(split(trimmed(read_text(cache)), '\n').size(), 2U);
}

TEST_F(Engines, ADamagedOrUnwritableCacheOnlyCostsTheTiming) {
  calls_with({.engine_cache = cache});
  const std::string line = read_text(cache);
  const std::string rest = line.substr(line.find(' '));
  for (const std::string& damaged :
       {line.substr(0, line.size() - 2) + '\n', "plain:9999:0" + rest, "plain:-1:0" + rest,
        "unknown:0:0" + rest, std::string("\xff\n\n7\n")}) {
    write_atomically(cache, damaged);
    EXPECT_GT(calls_with({.engine_cache = cache}), 8) << damaged;
    EXPECT_EQ(calls_with({.engine_cache = cache}), 1) << damaged;
  }
  EXPECT_GT(calls_with({.engine_cache = cache / "under a file"}), 8);
}

}  // namespace
}  // namespace voxtrain::testing
