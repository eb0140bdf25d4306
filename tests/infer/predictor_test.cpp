
#include "voxtrain/infer/predictor.hpp"
#include "masks.hpp"
#include "support/support.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/device/cpu/cpu_device.hpp"
#include "voxtrain/net/prediction_graph.hpp"

namespace voxtrain::testing {
namespace {

/// Its convolutions pass one channel through, so it labels the voxels that are bright in a window.
Model threshold_model() {
  Model model{{two_labels}};
  model.plan.network = {.patch = {8, 8, 8}, .stages = {{1}, {1, {3, 3, 3}, {2, 2, 2}}}};
  const PredictionGraph graph(model.plan.network, {}, {8, 8, 8}, 64);
  model.weights =
      to_weights(graph.parameters, std::vector<float>(graph.parameters.flat().elements()));
  for (const std::string block : {"encoder.0.0", "encoder.0.1", "decoder.0.0", "decoder.0.1"}) {
    std::vector<float>& filter = model.weights.at(block + ".conv.weight").values;
    filter[filter.size() - 14] = 1;  // the centre of the last input channel, which is the skip
    model.weights.at(block + ".norm.weight").values = {1};
  }
  model.weights.at("head.0.weight").values = {0, 10};
  model.weights.at("head.0.bias").values = {1, 0};
  return model;
}

class Predicting : public ::testing::Test {
 protected:
  PreparedCase speckled(const Extent& extent) {
    Random random(1);
    bright.resize(voxels(extent));
    image.resize(bright.size());
    for (std::size_t i = 0; i < bright.size(); ++i)
      image[i] = narrow<Half>(bright[i] = random.chance(0.3F) ? 7 : 0);
    return {extent,
            [this, extent](const Box& box, Half* crop) { copy_channels(image, extent, box, crop); },
            [] { return true; }, &team};
  }

  Segmented segment(const std::vector<Model>& models, const PredictorOptions& options,
                    const Extent& original, const PreparedCase& scan) {
    Predictor predictor(*device, alone, models, options);
    return awaited(predictor.segment({original, {.extent = original}, scan.extent}, scan));
  }

  static Segmented awaited(std::optional<std::future<Segmented>> result) {
    return result ? result->get() : Segmented();
  }

  Alone alone;
  Team team{alone};
  std::unique_ptr<Device> device = make_cpu_device({}, alone);
  Model model = threshold_model();
  Values bright;
  std::vector<Half> image;
};

TEST_F(Predicting, PutsEveryVoxelBackWhereItCameFrom) {
  for (const AxisSet mirror : {AxisSet{}, AxisSet{true, true, true}}) {
    Predictor predictor(*device, alone, {&model, 1}, {.mirror = mirror});
    for (const Extent extent : {Extent{5, 7, 8}, Extent{21, 6, 19}, Extent{9, 13, 8}}) {
      const PreparedCase scan = speckled(extent);
      const CaseGeometry geometry{extent, {.extent = extent}, extent};
      EXPECT_FALSE(predictor.segment(
          geometry,
          {extent, scan.read, [&, windows = 0]() mutable { return ++windows < 2 && extent[0] > 8; },
           &team}));
      EXPECT_EQ(awaited(predictor.segment(geometry, scan)).mask.values, bright) << show(extent);
    }
  }
}

TEST_F(Predicting, InBandsChangesNoResult) {
  const PreparedCase scan = speckled({11, 37, 9});
  const Segmented whole = segment({model}, {.keeps_probabilities = true}, {13, 50, 7}, scan);
  for (const std::size_t bytes : {1, 9000}) {
    const Segmented banded =
        segment({model}, {.keeps_probabilities = true, .canvas_bytes = bytes}, {13, 50, 7}, scan);
    EXPECT_EQ(banded.mask.values, whole.mask.values);
    EXPECT_EQ(banded.probabilities.at(1).values, whole.probabilities.at(1).values);
  }
}

TEST_F(Predicting, OnManyThreadsChangesNoResult) {
  const PreparedCase scan = speckled({9, 30, 21});
  const Extent original{20, 300, 250};
  const Segmented one = segment({model}, {.keeps_uncertainty = true}, original, scan);
  const Segmented many =
      segment({model}, {.keeps_uncertainty = true, .threads = 3}, original, scan);
  EXPECT_EQ(many.mask.values, one.mask.values);
  EXPECT_EQ(many.uncertainty.values, one.uncertainty.values);
  EXPECT_EQ(many.confidence(), one.confidence());
}

TEST_F(Predicting, TheMaskIsTheLikeliestOfTheInterpolatedProbabilities) {
  const PreparedCase scan = speckled({9, 14, 11});
  std::fill_n(image.begin(), 3 * 14 * 11, Half{});  // rows of background alone
  const auto [mask, maps, uncertainty, beliefs] =
      segment({model}, {.keeps_probabilities = true}, {20, 31, 40}, scan);
  EXPECT_GT(std::ranges::count(mask.values, 7), 1000);
  for (std::size_t i = 0; i < mask.values.size(); ++i)
    ASSERT_EQ(mask.values[i], maps[1].values[i] > maps[0].values[i] ? 7 : 0) << i;
}

TEST_F(Predicting, AnOutputThatIsNotFiniteIsRefused) {
  model.weights.at("head.0.bias").values[0] = std::nanf("");
  EXPECT_TRUE(
      fails_with([&] { segment({model}, {}, {9, 9, 9}, speckled({9, 9, 9})); }, {"not finite"}));
}

TEST_F(Predicting, AnEnsembleIsTheMeanOfItsMembers) {
  Model other = model;
  other.plan.network.patch = {4, 6, 10};
  other.weights.at("head.0.bias").values = {0, 0.5};
  const PreparedCase scan = speckled({9, 10, 11});
  const auto maps_of = [&](const std::vector<Model>& models) {
    return segment(models, {.keeps_probabilities = true}, scan.extent, scan).probabilities;
  };
  const auto first = maps_of({model});
  const auto second = maps_of({other});
  const auto both = maps_of({model, other});
  for (std::size_t i = 0; i < bright.size(); ++i) {
    ASSERT_NEAR(both[1].values[i], (first[1].values[i] + second[1].values[i]) / 2, 1e-6);
    ASSERT_NEAR(both[0].values[i] + both[1].values[i], 1, 1e-5);
  }
}

TEST_F(Predicting, MembersAtOtherSpacingsMeetOnTheFinestGridInBandsOrNot) {
  Model coarse = model;
  coarse.plan.spacing = {2, 1.5, 1};
  coarse.plan.averaged_from = model.plan.spacing;
  const PreparedCase scan = speckled({11, 37, 9});
  const auto map_of = [&](const std::vector<Model>& models, std::optional<std::size_t> bytes = {}) {
    return segment(models, {.keeps_probabilities = true, .canvas_bytes = bytes}, scan.extent, scan)
        .probabilities.at(1)
        .values;
  };
  const auto first = map_of({model});
  const auto second = map_of({coarse});
  EXPECT_NE(first, second);
  for (const auto& both : {map_of({model, coarse}), map_of({coarse, model}, 1)}) {
    for (std::size_t i = 0; i < bright.size(); ++i)
      ASSERT_NEAR(both[i], (first[i] + second[i]) / 2, 1e-5);
  }
}

TEST(Windows, OverlapByHalfAndReachBothEnds) {
  EXPECT_EQ(window_starts(110, 64), (std::vector{0, 23, 46}));
  EXPECT_EQ(window_starts(64, 64), std::vector{0});
  EXPECT_EQ(window_starts(60, 64), std::vector{-2});
}

}  // namespace
}  // namespace voxtrain::testing
