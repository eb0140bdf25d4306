#include <cmath>

#include "support/support.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/device/cpu/cpu_device.hpp"
#include "voxtrain/infer/predictor.hpp"
#include "voxtrain/infer/score_files.hpp"
#include "voxtrain/net/prediction_graph.hpp"

namespace voxtrain::testing {
namespace {

const Labelling two_labels{{{"background", 0}, {"bright", 7}}};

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
            [] { return true; }};
  }

  Segmented segment(const std::vector<Model>& models, const PredictorOptions& options,
                    const Extent& original, const PreparedCase& scan) {
    return Predictor(*device, models, options)
        .segment({original, {.extent = original}, scan.extent}, scan)
        .value_or(Segmented());
  }

  Alone alone;
  std::unique_ptr<Device> device = make_cpu_device({}, alone);
  Model model = threshold_model();
  std::vector<std::uint16_t> bright;
  std::vector<Half> image;
};

TEST_F(Predicting, PutsEveryVoxelBackWhereItCameFrom) {
  for (const AxisSet mirror : {AxisSet{}, AxisSet{true, true, true}}) {
    Predictor predictor(*device, {&model, 1}, {.mirror = mirror});
    for (const Extent extent : {Extent{5, 7, 8}, Extent{21, 6, 19}, Extent{9, 13, 8}}) {
      const PreparedCase scan = speckled(extent);
      const CaseGeometry geometry{extent, {.extent = extent}, extent};
      EXPECT_FALSE(predictor.segment(geometry, {extent, scan.read, [&, windows = 0]() mutable {
                                                  return ++windows < 2 && extent[0] > 8;
                                                }}));
      EXPECT_EQ(predictor.segment(geometry, scan).value_or(Segmented()).mask.values, bright)
          << show(extent);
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

TEST(Windows, OverlapByHalfAndReachBothEnds) {
  EXPECT_EQ(window_starts(110, 64), (std::vector{0, 23, 46}));
  EXPECT_EQ(window_starts(64, 64), std::vector{0});
  EXPECT_EQ(window_starts(60, 64), std::vector{-2});
}

using Values = std::vector<std::uint16_t>;

TEST(MaskBuilder, InterpolatesProbabilitiesIntoTheCroppedBox) {
  MaskBuilder builder(
      {.original_extent = {10, 1, 1}, .box = {{1, 0, 0}, {8, 1, 1}}, .extent = {2, 1, 1}},
      two_labels, false);
  builder.start({0, 1});
  builder.add_slice(std::array{0.6F, 0.4F});
  builder.add_slice(std::array{0.0F, 1.0F});
  // The probability rises from 0.4 to 1, so it passes a half before the midpoint.
  EXPECT_EQ(std::move(builder).finish().mask.values, (Values{0, 0, 0, 0, 7, 7, 7, 7, 7, 0}));
}

TEST(MaskBuilder, PaintsRegionsInTheirOrder) {
  MaskBuilder builder({{1, 1, 4}, {.extent = {1, 1, 4}}, {1, 1, 4}},
                      {.regions = {{"whole", {2, 4}, 4}, {"core", {2}, 2}}}, false);
  builder.start({0, 1});
  builder.add_slice(std::array{0.4F, 0.9F, 0.9F, 0.1F, 0.4F, 0.2F, 0.6F, 0.6F});
  EXPECT_EQ(std::move(builder).finish().mask.values, (Values{0, 4, 2, 2}));
}

ValueMask mask_of(const Extent& extent, Values values) {
  ValueMask mask(extent);
  mask.values = std::move(values);
  return mask;
}

std::vector<Overlap> overlaps_of(std::int64_t row, const Values& predicted, const Values& reference,
                                 const Measuring& how = {}) {
  const Extent extent{1, 1, static_cast<int>(predicted.size())};
  return measure(row, mask_of(extent, predicted), mask_of(extent, reference), {5, 5, 2}, how);
}

TEST(Scores, LeaveOutAbsentLabelsAndCountFalsePositives) {
  std::vector<Overlap> overlaps = overlaps_of(0, {1, 1, 0, 0}, {1, 0, 0, 0});
  std::ranges::copy(overlaps_of(1, {1, 2, 0, 0}, {1, 0, 0, 0}), std::back_inserter(overlaps));
  const auto scores =
      MaskScores::of({"a", "b"}, {{"one", {1}}, {"two", {2}}, {"three", {3}}}, overlaps, 1);
  EXPECT_DOUBLE_EQ(scores.label_dice(0), 5.0 / 6);
  EXPECT_EQ(scores.label_dice(1), 0);
  EXPECT_EQ(scores.counts(1).absent, 1);
  EXPECT_EQ(scores.counts(1).false_positives, 1);
  EXPECT_TRUE(std::isnan(scores.label_dice(2)));
  EXPECT_DOUBLE_EQ(headline(scores), 5.0 / 12);
  EXPECT_DOUBLE_EQ(scores.at(MaskScores::iou, 0, 0), 0.5);
  EXPECT_DOUBLE_EQ(scores.at(MaskScores::predicted_volume, 0, 0), 0.1);
  const Estimate dice = scores.summary().by_label[MaskScores::dice][0];
  EXPECT_DOUBLE_EQ(dice.low, 2.0 / 3);
  EXPECT_DOUBLE_EQ(dice.high, 1);
}

TEST(Scores, OfARegionLeaveOutIgnoredVoxelsAndMeasureInMillimetres) {
  const Overlap overlap =
      overlaps_of(0, {1, 2, 0, 0, 0, 1}, {0, 1, 2, 2, 0, 9}, {{{"both", {1, 2}}}, 9, 2}).at(0);
  EXPECT_EQ((std::array{overlap.both, overlap.predicted, overlap.reference}),
            (std::array<std::int64_t, 3>{1, 2, 3}));
  EXPECT_DOUBLE_EQ(overlap.hd95, 3.8);  // of the distances 0, 2 and 4
  EXPECT_DOUBLE_EQ(overlap.surface_dice, 0.8);
}

TEST(Components, TouchAtCornersAndBelongToOneLabel) {
  ValueMask mask =
      mask_of({2, 2, 6}, {1, 0, 0, 0, 1, 1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 2});
  EXPECT_TRUE(keep_largest_components(mask, {1}));
  EXPECT_EQ(mask.values,
            (Values{1, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 2}));
  EXPECT_FALSE(keep_largest_components(mask, {1}));
}

TEST(Scores, KeepNamesAsTextInCsv) {
  const ClassScores scores{{"007", "=cmd|x"}, {"-1", "a,\"b\""}, {}, {0.25, 0.75, 1, 0}};
  EXPECT_EQ(csv_of(scores),
            "case,class,p_-1,\"p_a,\"\"b\"\"\"\n007,\"a,\"\"b\"\"\",0.25,0.75\n'=cmd|x,'-1,1,0\n");
}

}  // namespace
}  // namespace voxtrain::testing
