#include <cmath>

#include "operators/table.hpp"
#include "support/support.hpp"
#include "voxtrain/device/cpu/cpu_device.hpp"
#include "voxtrain/infer/mask_builder.hpp"
#include "voxtrain/infer/predictor.hpp"
#include "voxtrain/infer/scores.hpp"
#include "voxtrain/net/prediction_graph.hpp"

namespace voxtrain::testing {
namespace {

/// Its convolutions pass one channel through, so it labels the voxels that are bright in a window.
Model threshold_model() {
  Model model{
      .plan = {.network = {.patch = {8, 8, 8}, .stages = {{1}, {1, {3, 3, 3}, {2, 2, 2}}}}}};
  const PredictionGraph graph(model.plan.network, {}, 8, 8);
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

TEST(Predictor, PutsEveryVoxelBackWhereItCameFrom) {
  Alone alone;
  const auto device = make_cpu_device({}, alone);
  const Model model = threshold_model();
  for (const AxisSet mirror : {AxisSet{}, AxisSet{true, true, true}}) {
    Predictor predictor(*device, model, DType::f32, mirror);
    for (const Extent extent : {Extent{5, 7, 8}, Extent{21, 6, 19}, Extent{9, 13, 8}}) {
      Random random(1);
      std::vector<Label> bright(voxels(extent));
      std::vector<Half> image(bright.size());
      for (std::size_t i = 0; i < bright.size(); ++i)
        image[i] = narrow<Half>(bright[i] = random.chance(0.3F) ? 1 : 0);
      const auto read = [&](const Box& box, Half* crop) {
        copy_channels(image, extent, box, crop);
      };
      const CaseGeometry geometry{extent, {.extent = extent}, extent};
      EXPECT_FALSE(predictor.predict(geometry, read, [] { return false; }));
      EXPECT_EQ(
          predictor.predict(geometry, read, [] { return true; }).value_or(Volume<Label>()).values,
          bright)
          << show(extent);
    }
  }
}

TEST(Windows, OverlapByHalfAndReachBothEnds) {
  EXPECT_EQ(window_starts(110, 64), (std::vector{0, 23, 46}));
  EXPECT_EQ(window_starts(64, 64), std::vector{0});
  EXPECT_EQ(window_starts(60, 64), std::vector{-2});
}

TEST(MaskBuilder, InterpolatesProbabilitiesIntoTheCroppedBox) {
  MaskBuilder builder(
      {.original_extent = {10, 1, 1}, .box = {{1, 0, 0}, {8, 1, 1}}, .extent = {2, 1, 1}}, 2);
  builder.add_slice(std::array{60.0F, 40.0F});
  builder.add_slice(std::array{0.0F, 1.0F});
  // The probability rises from 0.4 to 1, so it passes a half before the midpoint.
  EXPECT_EQ(std::move(builder).finish().values, (std::vector<Label>{0, 0, 0, 0, 1, 1, 1, 1, 1, 0}));
}

TEST(Scores, LeaveOutAbsentLabelsAndCountFalsePositives) {
  std::vector<Overlap> overlaps;
  count_overlaps<Label>(0, {1, 1, 0, 0}, {1, 0, 0, 0}, overlaps);
  count_overlaps<Label>(1, {1, 2, 0, 0}, {1, 0, 0, 0}, overlaps);
  const Scores scores({"a", "b"}, {{"one", 1}, {"two", 2}, {"three", 3}}, overlaps);
  EXPECT_DOUBLE_EQ(scores.labels[0].dice, 5.0 / 6);
  EXPECT_EQ(scores.labels[1].dice, 0);
  EXPECT_EQ(scores.labels[1].absent, 1);
  EXPECT_EQ(scores.labels[1].false_positives, 1);
  EXPECT_TRUE(std::isnan(scores.labels[2].dice));
  EXPECT_DOUBLE_EQ(scores.mean_dice, 5.0 / 12);
}

}  // namespace
}  // namespace voxtrain::testing
