#include <cmath>
#include <numbers>
#include "train/small_store.hpp"

#include "voxtrain/net/budget.hpp"
#include "voxtrain/run/run_files.hpp"
#include "voxtrain/train/default_recipes.hpp"

namespace voxtrain::testing {
namespace {

TEST(Recipe, TheRateRisesThenFallsAndIsNeverZero) {
  const Recipe made_up{.warm_up = 0.05, .decay_power = 1};
  EXPECT_NEAR(made_up.rate_factor(0, 0.01), 0.2, 1e-9);
  EXPECT_NEAR(made_up.rate_factor(0.05, 0.06), 1, 1e-9);
  EXPECT_NEAR(made_up.rate_factor(0.99, 1), 0.01 / 0.95, 1e-9);
  const Recipe fast = make_recipe("fast", {});
  for (const double end : {fast.rate_factor(0, 0.001), fast.rate_factor(0.999, 1)}) {
    EXPECT_GT(end, 0);
    EXPECT_LT(end, fast.rate_factor(0.5, 0.501));
  }
  // As published.
  EXPECT_NEAR(make_recipe("nnunet", {}).rate_factor(0.5, 0.51), std::pow(0.5, 0.9), 1e-9);
}

TEST(Settings, TheBatchGrowsWithTheRanksAndTheRateAndLengthFollow) {
  const auto on = [](int gpus) { return resolve_settings({}, small_store(), {gpus, true}); };
  for (int gpus = 2; gpus <= most_useful_batch; gpus *= 2) {
    SCOPED_TRACE(gpus);
    const Settings less = on(gpus / 2);
    const Settings more = on(gpus);
    EXPECT_EQ(more.batch_size % gpus, 0);
    // Neither moves by more than the batch does.
    const double times = 1.0 * more.batch_size / less.batch_size;
    EXPECT_GE(more.learning_rate, less.learning_rate);
    EXPECT_LE(more.learning_rate, times * less.learning_rate);
    EXPECT_LE(more.length.steps, less.length.steps);
    EXPECT_GE(times * (more.length.steps + 1), less.length.steps);
    EXPECT_LE(more.recipe.optimiser.momentum, less.recipe.optimiser.momentum);
    EXPECT_LE(more.recipe.optimiser.adamw_rate, less.recipe.optimiser.adamw_rate);
  }
  const Settings one = on(1);
  const Settings many = on(most_useful_batch);
  EXPECT_GT(many.learning_rate, one.learning_rate);
  EXPECT_LT(many.length.steps, one.length.steps);
  EXPECT_LT(many.recipe.optimiser.momentum, one.recipe.optimiser.momentum);
  EXPECT_LT(many.recipe.optimiser.adamw_rate, one.recipe.optimiser.adamw_rate);
  EXPECT_EQ(resolve_settings({.recipe = "nnunet"}, small_store(), {3, false}).batch_size,
            small_store().plan.batch_size);
}

TEST(Settings, TheBatchStopsGrowingWhereFurtherRanksCanSplitSamples) {
  const auto batch = [](int ranks, bool are_gpus, std::optional<int> split = {}) {
    return resolve_settings({}, small_store(), {ranks, are_gpus, 0, split}).batch_size;
  };
  constexpr int most = most_useful_batch;
  for (const int gpus : {most, 2 * most, 4 * most}) EXPECT_EQ(batch(gpus, true), most) << gpus;
  constexpr int a_few_more = most + 8;
  EXPECT_LE(batch(a_few_more, true), most);
  EXPECT_EQ(a_few_more % batch(a_few_more, true), 0);
  // No rank is left without work where samples cannot be split so finely, or not evenly.
  EXPECT_GT(batch(1024 * most, true), most);
  EXPECT_EQ(batch(1021, false), 1021);
  EXPECT_EQ(batch(8, true, 4), batch(2, true));
  EXPECT_EQ(batch(2 * most, true, 1), 2 * most);
}

TEST(Settings, ALongScheduleHasALowerRateWhetherInStepsOrInTime) {
  const NetworkPlan network = small_store().plan.network;
  const int batch = resolve_settings({}, small_store(), {}).batch_size;
  const auto rate = [&](const Length& length) {
    // A step a second, in a new run, in a fine-tuned one, and in one that changes its recipe.
    const Hardware hardware{.flops = batch * training_flops(network)};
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
  const double short_run = rate({.steps = 100});
  const double long_run = rate({.steps = 100'000});
  const double endless_run = rate({.steps = 100'000'000});
  EXPECT_DOUBLE_EQ(short_run, schedule_of("fast", small_store(), network.patch).learning_rate);
  EXPECT_LT(long_run, short_run);
  EXPECT_LE(endless_run, long_run);
  EXPECT_GT(endless_run, short_run / 100);
  for (const std::int64_t steps : {10'000, 100'000})
    EXPECT_DOUBLE_EQ(rate({.seconds = static_cast<double>(steps)}), rate({.steps = steps}));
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

TEST(Settings, OnlyALongRunMeasuresAndOnlyWhatTheUserLeavesOpen) {
  StoreIndex store = large_store();
  store.plan.mirror_axes = {true, true, false};
  const auto recipe_for = [&](Choices choices, std::int64_t steps = 100'000) {
    choices.length = Length{steps};
    return parse_settings(to_json_text(resolve_settings(choices, store, {})), "text").recipe;
  };
  const Recipe open = recipe_for({});
  EXPECT_TRUE(open.freedom.strengthens && open.augmentation.mirror == AxisSet());
  EXPECT_EQ(open.freedom.may_mirror, store.plan.mirror_axes);
  EXPECT_LT(open.freedom.checkups.back(), 1);
  EXPECT_EQ(recipe_for({.batch_size = 256}).strength, "strong");
  EXPECT_EQ(recipe_for({.batch_size = 256}, 2).strength, open.strength);
  EXPECT_TRUE(recipe_for({}, 10).freedom.is_empty());
  EXPECT_TRUE(recipe_for({.recipe = "nnunet"}).freedom.is_empty());
  EXPECT_TRUE(recipe_for({.augmentation = "none"}).freedom.is_empty());
  EXPECT_TRUE(recipe_for({.mirror_axes = AxisSet(), .augmentation = "light"}).freedom.is_empty());
  EXPECT_FALSE(recipe_for({.augmentation = "light"}).freedom.is_empty());
  EXPECT_EQ(recipe_for({.network = {.is_flat = true}}).freedom.may_mirror,
            (AxisSet{false, true, false}));
}

TEST(Settings, TheNnunetRecipeKeepsItsPublishedScheduleOnAnyRanks) {
  for (const Choices& choices :
       {Choices{.recipe = "nnunet"}, {.recipe = "nnunet", .batch_size = 32}}) {
    const Settings settings = resolve_settings(choices, small_store(), {16, true});
    EXPECT_EQ(settings.batch_size, choices.batch_size.value_or(small_store().plan.batch_size));
    EXPECT_EQ(settings.learning_rate, 0.01);
    EXPECT_EQ(settings.length.steps, 250'000);
  }
  EXPECT_EQ(resolve_settings({.recipe = "nnunet"}, small_store(), {16, true, 0, 1}).batch_size, 16);
}

TEST(Recipe, NnunetTurnsAPatchByItsShape) {
  // In degrees, the most that any of many turns moves each axis.
  const auto turns = [](const Extent& patch, const Spacing& spacing) {
    Recipe recipe = make_recipe("nnunet", {});
    fit_to_patch(recipe, patch, spacing);
    recipe.augmentation.scaling = {};
    std::array<double, 3> most{};
    for (int seed = 0; seed < 2000; ++seed) {
      const Matrix turn = draw_warp(recipe.augmentation, spacing, Random(seed)).matrix;
      for (int axis = 0; axis < 3; ++axis)
        most[axis] = std::max(most[axis], std::acos(turn[axis][axis]) * 180 / std::numbers::pi);
    }
    return most;
  };
  EXPECT_NEAR(turns({1, 256, 256}, {1, 1, 1})[1], 180, 5);
  EXPECT_NEAR(turns({1, 128, 256}, {1, 1, 1})[1], 15, 1);
  // Up to 30° about each of the other two axes.
  for (const double degrees : turns({56, 160, 160}, {3.27, 0.977, 0.977}))
    EXPECT_NEAR(degrees, 42, 8);
  const auto thin = turns({256, 20, 256}, {1, 2, 1});
  EXPECT_EQ(thin[1], 0);
  EXPECT_NEAR(thin[0], 180, 5);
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
