#include <cmath>
#include "train/small_store.hpp"

#include "voxtrain/net/budget.hpp"
#include "voxtrain/net/memory_budget.hpp"
#include "voxtrain/run/run_files.hpp"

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
  EXPECT_EQ(std::tie(one.recipe.optimiser.momentum, one.recipe.optimiser.adamw_rate),
            std::tuple(0.7F, 1.0F));
  EXPECT_EQ(std::tie(many.recipe.optimiser.momentum, many.recipe.optimiser.adamw_rate),
            std::tuple(0.5F, 0.5F));
  EXPECT_EQ(resolve_settings({.recipe = "nnunet"}, small_store(), {3, false}).batch_size, 9);
}

TEST(Settings, TheBatchStopsGrowingWhereFurtherRanksCanSplitSamples) {
  const auto batch = [](int ranks, bool are_gpus, std::optional<int> split = {}) {
    return resolve_settings({}, small_store(), {ranks, are_gpus, 0, split}).batch_size;
  };
  for (const int gpus : {32, 64, 128, 256, 512}) EXPECT_EQ(batch(gpus, true), 64) << gpus;
  EXPECT_EQ(batch(72, true), 36);
  EXPECT_EQ(batch(1024, true), 128);
  EXPECT_EQ(batch(67, false), 67);
  EXPECT_EQ(batch(8, true, 4), 4);
  EXPECT_EQ(batch(128, true, 1), 128);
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

StoreIndex large_store() {
  StoreIndex store = small_store();
  store.plan.median_extent = {200, 200, 200};
  store.plan.network = plan_network({{1, 1, 1}, store.plan.median_extent});
  store.plan.mirror_axes = {true, true, true};
  store.rows.assign(50, {.geometry = {.extent = store.plan.median_extent}});
  return store;
}

Settings planned_for(const Choices& choices) {
  return resolve_settings(choices, large_store(), {2, false, 4e11},
                          FromScratch{{{{50, 50, 50}, {100, 100, 100}}}});
}

TEST(Settings, EveryKindOfLengthIsPlannedForUnlessTheUserChoseTheNetwork) {
  for (const auto& length : {std::optional<Length>(), {{.steps = 1000}}, {{.seconds = 300}}}) {
    const Settings settings = planned_for({.length = length});
    EXPECT_TRUE(settings.spacing && settings.network.is_lean && !settings.reason.empty());
    for (const Choices& fixed : {Choices{.recipe = "nnunet", .length = length},
                                 {.length = length, .network = {.patch = Extent{32, 32, 32}}},
                                 {.length = length, .network = {.channels = {8, 16}}}})
      EXPECT_FALSE(planned_for(fixed).spacing || planned_for(fixed).network.is_lean);
  }
  EXPECT_EQ(planned_for({.length = {{.seconds = 1e8}}}).network, large_store().plan.network);
  // The default schedule spends what it would have with the store's network.
  const Settings fitted = planned_for({});
  const Settings whole = planned_for({.network = {.patch = large_store().plan.network.patch}});
  EXPECT_NEAR(static_cast<double>(fitted.length.steps) * training_flops(fitted.network) /
                  (static_cast<double>(whole.length.steps) * training_flops(whole.network)),
              1, 0.01);
}

TEST(Settings, MoreMemoryBuysALargerPatchUpToTheMedianCase) {
  const auto planned = [](std::int64_t gibibytes) {
    return planned_for({.plan_memory = gibibytes << 30U});
  };
  std::int64_t smaller = 0;
  for (const std::int64_t gibibytes : {2, 5, 9}) {
    const NetworkPlan network = planned(gibibytes).network;
    EXPECT_EQ(network.architecture, Architecture::resunet);
    EXPECT_LE(nominal_step_bytes(network), gibibytes << 30U);
    EXPECT_GT(nominal_step_bytes(network), (gibibytes << 30U) * 3 / 4);
    EXPECT_GT(voxels(network.patch), smaller);
    smaller = voxels(network.patch);
  }
  const Settings ample = parse_settings(to_json_text(planned(640)), "text");
  EXPECT_EQ(ample.network.patch, (Extent{224, 224, 224}));
  EXPECT_TRUE(mentions(ample.reason, {"holds the median case"}));
  const auto changes = [&](const Choices& choices) {
    return differences(resolve_settings(choices, large_store(), {}, FromCheckpoint{ample}), ample)
        .size();
  };
  EXPECT_EQ(changes({}) + changes({.plan_memory = ample.plan_memory}), 0U);
  EXPECT_EQ(changes({.plan_memory = ample.plan_memory / 100}), 2U);
  EXPECT_TRUE(fails_with([] { planned_for({.plan_memory = 1000}); }, {"the smallest plan takes"}));
}

TEST(Settings, ASpacingIsKeptByAResumedRunAndTakenFromAParent) {
  const Choices choices{.length = {{.seconds = 300}},
                        .spacing = {{0.99, 2, 2}},
                        .loss = "focal",
                        .augmentation = "none"};
  const Settings before = parse_settings(to_json_text(planned_for(choices)), "text");
  EXPECT_EQ(before.spacing, (Spacing{1, 2, 2}));
  EXPECT_TRUE(before.recipe.objective.is_focal);
  for (const Choices& again : {Choices(), choices})
    EXPECT_EQ(to_json_text(resolve_settings(again, large_store(), {}, FromCheckpoint{before})),
              to_json_text(before));
  const Settings child = resolve_settings({}, large_store(), {},
                                          FromModel{before.network, "model.h5", before.spacing});
  EXPECT_EQ(child.spacing, before.spacing);
  EXPECT_TRUE(child.network.is_lean && child.network.stages == before.network.stages);
  EXPECT_TRUE(fails_with([] { planned_for({.spacing = {{0.5, 2, 2}}}); },
                         {"finer than the store's", "--spacing 1x2x2"}));
}

TEST(Settings, AugmentationGrowsWithTheVisitsToEachCase) {
  const auto said = [](const AxisSet& safe, double visits) {
    const Recipe recipe = make_recipe("fast", {.mirror_axes = safe}, visits);
    return concat(recipe.strength, ' ', show_axes(recipe.augmentation.mirror));
  };
  EXPECT_EQ(said({true, true, true}, 10), "light none");
  EXPECT_EQ(said({true, true, true}, 100), "strong si,ap,lr");
  EXPECT_EQ(said({true, false, false}, 100), "light none");
  EXPECT_EQ(said({true, false, false}, 500), "strong none");
  EXPECT_EQ(said({true, false, false}, 5000), "strong si");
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
