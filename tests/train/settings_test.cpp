#include <cmath>
#include "train/small_store.hpp"

#include "voxtrain/net/budget.hpp"
#include "voxtrain/train/run_files.hpp"

namespace voxtrain::testing {
namespace {

TEST(Recipe, TheRateRisesThenFallsAndIsNeverZero) {
  const Recipe fast = make_recipe("fast", {});
  EXPECT_NEAR(fast.rate_factor(0, 0.01), 0.2, 1e-9);
  EXPECT_NEAR(fast.rate_factor(0.05, 0.06), 1, 1e-9);
  EXPECT_NEAR(fast.rate_factor(0.99, 1), 0.01 / 0.95, 1e-9);
  EXPECT_NEAR(make_recipe("nnunet", {}).rate_factor(0.5, 0.51), std::pow(0.5, 0.9), 1e-9);
}

TEST(Settings, TheBatchGrowsWithTheRanksAndTheRateAndLengthFollow) {
  const Settings one = resolve_settings({}, small_store(), {1, true});
  const Settings four = resolve_settings({}, small_store(), {4, true});
  const Settings many = resolve_settings({}, small_store(), {32, true});
  EXPECT_EQ((std::array{one.batch_size, four.batch_size, many.batch_size}), (std::array{2, 8, 64}));
  EXPECT_EQ((std::array{one.length.steps, four.length.steps, many.length.steps}),
            (std::array<std::int64_t, 3>{1000, 250, 63}));
  EXPECT_DOUBLE_EQ(four.learning_rate, 2 * one.learning_rate);
  EXPECT_DOUBLE_EQ(many.learning_rate, 4 * one.learning_rate);
  EXPECT_EQ(resolve_settings({.recipe = "nnunet"}, small_store(), {3, false}).batch_size, 9);
}

TEST(Settings, ALongScheduleHasALowerRateWhetherInStepsOrInTime) {
  const NetworkPlan network = small_store().plan.network;
  const auto rate = [&](const Length& length) {
    // A step a second, in a new run, in a fine-tuned one, and in one that changes its recipe.
    const Hardware hardware{.flops = 2 * training_flops(network)};
    const Choices choices{.recipe = "fast", .length = length};
    Settings settings = resolve_settings(choices, small_store(), hardware);
    const double fresh = settings.learning_rate;
    EXPECT_EQ(resolve_settings(choices, small_store(), hardware, FromModel{network, "model.h5"})
                  .learning_rate,
              fresh);
    settings.recipe = make_recipe("nnunet", {});
    EXPECT_EQ(
        resolve_settings(choices, small_store(), {}, FromCheckpoint{settings, 1}).learning_rate,
        fresh);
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
      parse_settings(to_json_text(resolve_settings(choices, small_store(), {6, false})), "text");
  const auto resumed = [&](const Choices& again) {
    return resolve_settings(again, small_store(), {64, true}, FromCheckpoint{before});
  };
  EXPECT_EQ(to_json_text(resumed({})), to_json_text(before));
  EXPECT_TRUE(differences(resumed(choices), before).empty());
  EXPECT_EQ(differences(resumed({.batch_size = 2}), before),
            std::vector<std::string>{"--batch-size: 2, was 6"});
}

}  // namespace
}  // namespace voxtrain::testing
