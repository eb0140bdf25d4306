#include "net/networks.hpp"
#include "voxtrain/device/cpu/cpu_device.hpp"

namespace voxtrain::testing {
namespace {

TEST(Heads, AreFusedWithTheirLossesUnlessTheyHaveManyOutputs) {
  const auto count_in = [](int classes, std::string_view name) {
    const TrainingGraph step({.network = plan_network({{1, 1, 1}, {36, 50, 35}, 1, classes})}, {});
    return std::ranges::count(step.graph.programs()[step.accumulate], name, name_of);
  };
  EXPECT_EQ(count_in(8, HeadLoss::name), 2);
  EXPECT_EQ(count_in(8, SegmentationLoss::name), 0);
  EXPECT_EQ(count_in(9, HeadLoss::name), 0);
  EXPECT_EQ(count_in(9, SegmentationLoss::name), 2);
}

TEST(Buckets, CoverTheGradientsOnceAndStartDuringBackward) {
  const TrainingGraph step = small_step();
  std::size_t reduced_from = step.state.gradients.offset + step.state.gradients.bytes();
  int convolutions_overlapped = 0;
  int buckets = 0;
  for (const Op& op : step.graph.programs()[step.accumulate_last]) {
    if (const auto* reduce = std::get_if<AllReduce>(&op)) {
      EXPECT_EQ(reduce->values.offset + reduce->values.bytes(), reduced_from);
      reduced_from = reduce->values.offset;
      ++buckets;
      continue;
    }
    if (buckets > 0 && std::holds_alternative<ConvWeightGradient>(op)) ++convolutions_overlapped;
    for (const Tensor& tensor : tensors_of(op)) {
      EXPECT_TRUE(tensor.buffer != step.state.gradients.buffer ||
                  tensor.offset + tensor.bytes() <= reduced_from)
          << name_of(op);
    }
  }
  EXPECT_EQ(reduced_from, 0U);
  EXPECT_GT(buckets, 3);
  EXPECT_GT(convolutions_overlapped, 8);
}

TEST(Fit, RefusesAHugePatchAndSuggestsOneThatFits) {
  Alone alone;
  const auto device = make_cpu_device({}, alone);
  const StepSpec spec{.network = with_overrides(hippocampus(), {1, 1, 1},
                                                {Extent{4096, 4096, 4096}, {32, 64, 128}})};
  EXPECT_TRUE(fails_with([&] { fit_micro_batch(spec, 2, 1, *device); },
                         {"4096x4096x4096", "TiB", "--patch-size", "would fit"}));
  EXPECT_EQ(fit_micro_batch({.network = hippocampus()}, 6, 4, *device), 3);
}

}  // namespace
}  // namespace voxtrain::testing
