#include <cmath>

#include "support/support.hpp"
#include "voxtrain/net/budget.hpp"
#include "voxtrain/train/run_files.hpp"
#include "voxtrain/train/timing.hpp"

namespace voxtrain::testing {
namespace {

StoreIndex small_store() {
  return {.identity = "abc",
          .plan = {.network = plan_network({{1, 1, 1}, {16, 16, 16}}), .batch_size = 9},
          .folds = 5,
          .rows = {{.geometry = {.extent = {16, 16, 16}}}}};
}

TEST(Recipe, TheRateRisesThenFallsAndIsNeverZero) {
  const Recipe fast = make_recipe("fast", {});
  EXPECT_NEAR(fast.rate_factor(0, 0.01), 0.2, 1e-9);
  EXPECT_NEAR(fast.rate_factor(0.05, 0.06), 1, 1e-9);
  EXPECT_NEAR(fast.rate_factor(0.99, 1), 0.01 / 0.95, 1e-9);
  EXPECT_NEAR(make_recipe("nnunet", {}).rate_factor(0.5, 0.51), std::pow(0.5, 0.9), 1e-9);
}

TEST(Settings, TheBatchGrowsWithTheRanksAndTheRateAndLengthFollow) {
  const Settings one = resolve_settings({}, small_store(), small_store().plan.network, {1, true});
  const Settings four = resolve_settings({}, small_store(), small_store().plan.network, {4, true});
  const Settings many = resolve_settings({}, small_store(), small_store().plan.network, {32, true});
  EXPECT_EQ((std::array{one.batch_size, four.batch_size, many.batch_size}), (std::array{2, 8, 64}));
  EXPECT_EQ((std::array{one.length.steps, four.length.steps, many.length.steps}),
            (std::array<std::int64_t, 3>{1000, 250, 63}));
  EXPECT_DOUBLE_EQ(four.learning_rate, 2 * one.learning_rate);
  EXPECT_DOUBLE_EQ(many.learning_rate, 4 * one.learning_rate);
  EXPECT_EQ(
      resolve_settings({.recipe = "nnunet"}, small_store(), small_store().plan.network, {3, false})
          .batch_size,
      9);
}

TEST(Settings, ALongScheduleHasALowerRateWhetherInStepsOrInTime) {
  const NetworkPlan network = small_store().plan.network;
  const auto rate = [&](const Length& length) {
    // A step a second, in a new run, in a fine-tuned one, and in one that changes its recipe.
    Resources resources{.flops = 2 * training_flops(network)};
    Settings settings = resolve_settings({.length = length}, small_store(), network, resources);
    const double fresh = settings.learning_rate;
    resources.keeps_network = true;
    EXPECT_EQ(resolve_settings({.length = length}, small_store(), network, resources).learning_rate,
              fresh);
    settings.recipe = make_recipe("nnunet", {});
    EXPECT_EQ(resume_settings(settings, {.recipe = "fast"}, small_store(), 1).learning_rate, fresh);
    return fresh;
  };
  EXPECT_DOUBLE_EQ(rate({.steps = 3000}), 0.01);
  EXPECT_DOUBLE_EQ(rate({.steps = 24'000}), 0.005);
  EXPECT_DOUBLE_EQ(rate({.seconds = 24'000}), 0.005);
  EXPECT_DOUBLE_EQ(rate({.steps = 1'000'000}), 0.002);
}

TEST(Settings, AResumedRunKeepsWhatWasNotChosenAgain) {
  const Choices choices{.length = Length{.steps = 7}, .seed = 3, .network = {.channels = {4, 8}}};
  const Settings before =
      parse_settings(to_json_text(resolve_settings(choices, small_store(),
                                                   small_store().plan.network, {6, false})),
                     "text");
  EXPECT_EQ(to_json_text(resume_settings(before, {}, small_store())), to_json_text(before));
  EXPECT_TRUE(differences(resume_settings(before, choices, small_store()), before).empty());
  EXPECT_EQ(differences(resume_settings(before, {.batch_size = 2}, small_store()), before),
            std::vector<std::string>{"--batch-size: 2, was 6"});
}

TEST(Checkpoint, NoFlippedBitGoesUnnoticed) {
  const Scratch scratch;
  const Checkpoint original{
      .settings = resolve_settings({}, small_store(), small_store().plan.network, {1, false}),
      .history = {{.loss = 0.5, .samples = 2}},
      .learnt = {.parameters = {{"w", {{2, 3}, {1, 2, 3, 4, 5, 6}}}}, .updates = 1}};
  const Bytes image = checkpoint_image(original);
  int refused = 0;
  for (std::size_t offset = 0; offset < image.size(); offset += 37) {
    write_atomically(scratch / "c.h5", image);
    flip_bit(scratch / "c.h5", offset);
    try {
      const Checkpoint read = read_checkpoint(scratch / "c.h5");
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
  write_atomically(scratch / "c.h5", h5::File::in_memory({"voxtrain checkpoint", 99}).take_image());
  EXPECT_TRUE(
      fails_with([&] { read_checkpoint(scratch / "c.h5"); }, {"version 99", "newer voxtrain"}));
}

TEST(Timing, NamesWhatLimitedTheRun) {
  const auto verdict = [](const std::vector<PhaseSeconds>& ranks, bool even = true) {
    Timing timing;
    StepRecord record;
    timing.add(ranks, record);
    return timing.verdict("node7", even);
  };
  EXPECT_TRUE(mentions(verdict({{0, 10, 0.2}, {0, 10.1, 0.1}}), {"limited by compute"}));
  EXPECT_TRUE(mentions(verdict({{5, 5, 0}}), {"data 50%", "--loader-threads"}));
  EXPECT_TRUE(mentions(verdict({{0, 5, 5}, {0, 5, 5}}), {"limited by all-reduce", "--batch-size"}));
  EXPECT_TRUE(mentions(verdict({{0, 5, 5}, {0, 10, 0}}),
                       {"rank 1 on node7", "limited by the slowest rank"}));
  EXPECT_TRUE(mentions(verdict({{0, 5, 5}, {0, 10, 0}}, false), {"multiple of the rank count"}));
}

}  // namespace
}  // namespace voxtrain::testing
