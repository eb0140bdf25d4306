#include <set>

#include "support/support.hpp"
#include "voxtrain/device/cpu/cpu_device.hpp"
#include "voxtrain/graph/muon.hpp"
#include "voxtrain/net/budget.hpp"
#include "voxtrain/net/step_floor.hpp"

namespace voxtrain::testing {
namespace {

NetworkPlan hippocampus() { return plan_network({{1, 1, 1}, {36, 50, 35}, 1, 3}); }

TrainingGraph small_step() {
  return {{.network = hippocampus(), .largest_crop = Extent{44, 60, 48}, .all_reduce = true},
          {.bucket_bytes = 1U << 21U}};
}

TEST(Plan, MatchesTheReferenceForHippocampus) {
  EXPECT_EQ(show(hippocampus()), "unet, patch 40x56x40, channels 32,64,128,256");
  EXPECT_EQ(plan_batch_size(hippocampus(), 260.0 * 36 * 50 * 35), 9);
}

TEST(Plan, MatchesTheReferenceForThickSlices) {
  const NetworkPlan plan = plan_network({{3.27, 0.977, 0.977}, {52, 155, 150}, 1, 2});
  EXPECT_EQ(plan.patch, (Extent{56, 160, 160}));
  const Extent full{3, 3, 3};
  EXPECT_EQ(plan.stages, (std::vector<Stage>{{32, {1, 3, 3}, {1, 1, 1}},
                                             {64, full, {1, 2, 2}},
                                             {128, full, {2, 2, 2}},
                                             {256, full, {2, 2, 2}},
                                             {320, full, {2, 2, 2}},
                                             {320, full, {1, 2, 2}}}));
}

TEST(Plan, IsSoundForAnyShape) {
  EXPECT_EQ(plan_network({{1, 1, 1}, {500, 500, 500}, 4, 4}).patch, (Extent{128, 128, 128}));
  for (const Extent extent :
       {Extent{1, 1, 1}, {1, 900, 900}, {3, 5, 4000}, {9, 9, 9}, {2000, 512, 512}}) {
    for (const Spacing spacing :
         {Spacing{1, 1, 1}, {10, 0.3, 0.3}, {0.5, 6, 0.5}, {50, 50, 0.01}}) {
      EXPECT_NO_THROW(check_plan(plan_network({spacing, extent, 1, 200})))
          << show(extent) << ' ' << show(spacing);
    }
  }
}

TEST(Plan, TakesOverridesOrSaysWhyNot) {
  EXPECT_EQ(show(with_overrides(hippocampus(), {1, 1, 1}, {Extent{16, 16, 16}, {8, 16, 32, 64}})),
            "unet, patch 16x16x16, channels 8,16,32,64");
  EXPECT_EQ(with_overrides(hippocampus(), {1, 1, 1}, {Extent{128, 128, 128}}).stages.size(), 6U);
  EXPECT_TRUE(fails_with(
      [] { with_overrides(hippocampus(), {1, 1, 1}, {Extent{15, 15, 15}, {8, 16, 32}}); },
      {"15x15x15", "multiples of 4"}));
}

TEST(Budget, NarrowsTheNetworkAndThenShrinksItsPatch) {
  // 113 GFLOP in its 3×3×3 convolutions, and under 2 in the transposed ones and the heads.
  EXPECT_NEAR(training_flops(hippocampus()), 114e9, 1e9);
  EXPECT_EQ(fit_to_budget(hippocampus(), {1, 1, 1}, 1e15), hippocampus());
  EXPECT_EQ(show(fit_to_budget(hippocampus(), {1, 1, 1}, 3e13)),
            "unet, patch 40x56x40, channels 16,32,64,128");
  const Spacing thick{3.27, 0.977, 0.977};
  const NetworkPlan planned = plan_network({thick, {52, 155, 150}, 1, 2});
  for (const double flops : {1.0, 3e13, 1e14}) {
    const NetworkPlan fitted = fit_to_budget(planned, thick, flops);
    EXPECT_NO_THROW(check_plan(fitted));
    EXPECT_GE(voxels(fitted.patch), 50000);
    EXPECT_LE(training_flops(fitted), std::max(flops / 700, 3e10)) << show(fitted);
  }
}

TEST(Floor, CountsEveryPassOverATensor) {
  const Tensor volume{
      .buffer = 0, .type = DType::bf16, .extent = {10, 10, 10}, .channels = 8, .pitch = 8};
  const Tensor filter{.buffer = 1, .batch = 8, .extent = {3, 3, 3}, .channels = 8, .pitch = 8};
  EXPECT_EQ(gpu_traffic(NormAct{{.input = volume}, volume}), 3 * 16000);
  EXPECT_EQ(gpu_traffic(NormActGradient{{.input = volume}, volume}), 5 * 16000);
  const Convolution convolution{volume, filter, volume};
  EXPECT_EQ(gpu_traffic(ConvForward{convolution}), 2 * 16000 + 1728 * (4 + 2 + 2));
  EXPECT_EQ(gpu_traffic(ConvDataGradient{convolution, true}), 3 * 16000 + 1728 * (4 + 2 + 2));
  EXPECT_EQ(gpu_traffic(ConvWeightGradient{convolution}), 2 * 16000 + 1728 * (2 + 2 + 4 + 4));
}

TEST(Floor, IsTheArithmeticsWhereMemoryIsFreeAndRisesWhereItIsNot) {
  const StepSpec spec{.network = hippocampus(), .precision = DType::bf16};
  const double arithmetic = gpu_floor(spec, {.bytes_per_second = 1e30, .flops = 1e12}).seconds;
  EXPECT_NEAR(arithmetic, 0.114, 0.001);
  EXPECT_GT(gpu_floor(spec, {.bytes_per_second = 1e10, .flops = 1e12}).seconds, arithmetic);
}

TEST(MemoryPlan, NeverSharesMemoryBetweenLiveBuffersYetReusesIt) {
  const Graph graph = small_step().graph;
  const MemoryPlan plan = plan_memory(graph);
  for (const Ops& ops : graph.programs()) {
    // A buffer's bytes must not have been given to another since it was last touched.
    std::map<int, bool> is_intact;
    for (const Op& op : ops) {
      for (const Tensor& tensor : tensors_of(op)) {
        ASSERT_TRUE(is_intact.try_emplace(tensor.buffer, true).first->second) << name_of(op);
        for (auto& [other, intact] : is_intact) {
          const bool apart =
              plan.offsets[other] + graph.buffers()[other].bytes <= plan.offsets[tensor.buffer] ||
              plan.offsets[tensor.buffer] + graph.buffers()[tensor.buffer].bytes <=
                  plan.offsets[other];
          intact = intact && (apart || other == tensor.buffer);
        }
      }
    }
  }
  // No plan can take less than is in use at once.
  const Ops& ops = graph.programs().front();
  std::map<int, std::pair<std::size_t, std::size_t>> uses;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    for (const Tensor& tensor : tensors_of(ops[i]))
      uses.try_emplace(tensor.buffer, i, i).first->second.second = i;
  }
  std::vector<std::size_t> in_use(ops.size());
  for (const auto& [buffer, span] : uses) {
    for (std::size_t i = span.first; i <= span.second; ++i)
      in_use[i] += graph.buffers()[buffer].lifetime == Lifetime::transient
                       ? graph.buffers()[buffer].bytes
                       : 0;
  }
  EXPECT_LT(plan.bytes - plan.persistent_bytes, std::ranges::max(in_use) * 21 / 20);
}

TEST(Muon, StepsEveryFilterButTheFirstAndTheHeads) {
  const TrainingGraph step({.network = hippocampus(), .optimiser = {Optimiser::Kind::muon}}, {});
  std::vector<std::string> left_to_adamw;
  for (const Parameter& parameter : step.parameters.list()) {
    if (std::ranges::count(step.state.filters, parameter.values.offset, &Tensor::offset) != 1 &&
        parameter.is_filter)
      left_to_adamw.push_back(parameter.name);
  }
  EXPECT_EQ(join(left_to_adamw, " "), "encoder.0.0.conv.weight head.1.weight head.0.weight");
  EXPECT_TRUE(std::ranges::is_sorted(step.state.filters, {}, &Tensor::offset));
}

TEST(Muon, DealsEachFilterOnceAndEvenly) {
  const TrainingGraph step(
      {.network = plan_network({{1, 1, 1}, {128, 128, 128}}), .optimiser = {Optimiser::Kind::muon}},
      {});
  std::vector<double> products(4);
  std::set<std::int64_t> dealt;
  for (const muon::Segment& filter : muon::dealt_filters(step.state, 4)) {
    EXPECT_TRUE(dealt.insert(filter.first).second);
    products.at(filter.owner) += 1.0 * filter.rows * filter.count;
  }
  EXPECT_EQ(dealt.size(), step.state.filters.size());
  EXPECT_LT(std::ranges::max(products), 1.25 * std::ranges::min(products));
}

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
