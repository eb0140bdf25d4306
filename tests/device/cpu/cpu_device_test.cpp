#include "voxtrain/device/cpu/cpu_device.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "check/full_size.hpp"
#include "operators/table.hpp"
#include "support/pytorch_fixture.hpp"
#include "voxtrain/net/network.hpp"

namespace voxtrain::testing {
namespace {

class CpuDevice : public ::testing::Test {
 protected:
  Alone alone;
  std::unique_ptr<Device> device = make_cpu_device({.threads = 2}, alone);
};

TEST_F(CpuDevice, PassesTheOperatorTable) {
  for (const DType type : {DType::f32, DType::bf16}) {
    for (const OperatorCase& entry : operator_table()) {
      Trial trial({type, 1});
      entry.build(trial);
      EXPECT_NO_THROW(check_on_device(trial, *device))
          << entry.name << (type == DType::bf16 ? " in bf16" : " in fp32");
    }
  }
}

TEST_F(CpuDevice, MatchesPyTorch) { check_against_pytorch(*device); }

TEST_F(CpuDevice, MatchesPyTorchsLossesWithUndrawnLabels) {
  check_undrawn_against_pytorch(*device);
}
TEST_F(CpuDevice, MatchesPyTorchsLossesOfAnswers) { check_answers_against_pytorch(*device); }

TEST_F(CpuDevice, MatchesPyTorchsMuon) { check_muon_against_pytorch(*device); }

TEST_F(CpuDevice, GetsTheConvolutionsOfARealNetworkRight) {
  const NetworkPlan network = plan_network({{3, 1, 1}, {8, 64, 64}, 1, 3});
  for (const auto& [name, op] : convolutions_of({.network = network}, device->traits()))
    EXPECT_NO_THROW(check_at_spots(*device, op)) << name;
}

std::vector<float> random_values(std::int64_t count) {
  Random random(1);
  std::vector<float> values(count);
  for (float& value : values) value = random.normal();
  return values;
}

/// It meets each kind of kernel: Winograd's by pieces of either kind, the direct ones and oneDNN's.
NetworkPlan mixed_network() {
  return {.classes = 3,
          .patch = {16, 32, 32},
          .stages = {{16},
                     {32, {3, 3, 3}, {1, 2, 2}},
                     {20, {3, 3, 3}, {2, 2, 2}},
                     {112, {3, 3, 3}, {2, 2, 2}}}};
}

TEST(CpuThreads, ChangeNoBitOfAStep) {
  const auto parameters_on = [](int threads) {
    Alone alone;
    const auto device = make_cpu_device({.threads = threads}, alone);
    const TrainingGraph step({.network = mixed_network(), .optimiser = {Optimiser::Kind::muon}},
                             device->traits());
    Executable executable(*device, step.graph);
    executable.write(step.state.parameters, step.parameters.initial_values(0));
    executable.write(step.state.learning_rate, std::array{0.01F});
    executable.write(step.input, random_values(step.input.elements()));
    executable.program(step.accumulate_last).run();
    executable.program(step.update).run();
    EXPECT_GT(executable.read<StepReport>(step.state.report).front().gradient_norm, 0);
    return executable.read<float>(step.state.parameters);
  };
  const std::vector<float> on_one = parameters_on(1);
  for (const int threads : {2, 7}) EXPECT_TRUE(parameters_on(threads) == on_one) << threads;
}

TEST_F(CpuDevice, KeptFiltersChangeNoBitOfAnyWindow) {
  const auto logits_with = [&](bool frozen) {
    Graph graph({});
    Parameters parameters(graph);
    Ops ops;
    Layers layers(graph, parameters, ops);
    const Tensor input =
        graph.like(graph.activation(1, mixed_network().patch, 1), Lifetime::persistent);
    const Tensor logits = build_network(layers, mixed_network(), input, false).front();
    graph.keep(logits);
    std::size_t kept = 0;
    for (Op& op : ops) {
      if (auto* conv = std::get_if<ConvForward>(&op)) conv->frozen = frozen;
      kept += device->kept_bytes(op);
    }
    EXPECT_EQ(kept > parameters.flat().bytes(), frozen);
    const ProgramId window = graph.add_program(ops);
    Executable executable(*device, graph);
    executable.write(parameters.flat(), parameters.initial_values(0));
    executable.program(window).run();
    executable.write(input, random_values(input.elements()));
    executable.program(window).run();
    return executable.read<float>(logits);
  };
  EXPECT_TRUE(logits_with(true) == logits_with(false));
}

TEST_F(CpuDevice, KeepsTheMeanOfAHugePatch) {
  Graph graph({});
  Parameters parameters(graph);
  Ops ops;
  const Tensor input = graph.planes(DType::f32, 1, {256, 256, 256}, Lifetime::persistent);
  Layers(graph, parameters, ops).normalise({Node::Kind::instance_norm, "norm"}, input);
  const Tensor moments = std::get<NormMoments>(ops.front()).moments;
  graph.keep(moments);
  const ProgramId program = graph.add_program(ops);
  Executable executable(*device, graph);
  std::vector<float> values(input.elements());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = i % 2 == 0 ? 1000.25F : 999.25F;
  executable.write(input, values);
  executable.program(program).run();
  const std::vector<float> found = executable.read<float>(moments);
  EXPECT_FLOAT_EQ(found[0], 999.75F);
  EXPECT_NEAR(found[1], 1 / std::sqrt(0.25 + 1e-5), 1e-5);
}

}  // namespace
}  // namespace voxtrain::testing
