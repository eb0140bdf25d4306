#include "voxtrain/device/cpu/cpu_device.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "operators/table.hpp"
#include "support/pytorch_fixture.hpp"
#include "voxtrain/graph/executable.hpp"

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

// Winograd's chunks grow with the number of threads.
TEST_F(CpuDevice, SumsAWeightGradientAlikeOnAnyNumberOfThreads) {
  Graph graph({});
  const auto kept = [&](int batch, const Extent& extent) {
    return graph.like(graph.activation(batch, extent, 16), Lifetime::persistent);
  };
  const ConvWeightGradient op{{.input = kept(1, {16, 20, 20}),
                               .weights = kept(16, {3, 3, 3}),
                               .output = kept(1, {16, 20, 20}),
                               .padding = {1, 1, 1}}};
  const ProgramId program = graph.add_program({op});
  Random random(1);
  std::vector<float> values(op.input.elements());
  for (float& value : values) value = random.normal();
  const auto gradient_on = [&](int threads) {
    const auto cpu = make_cpu_device({.threads = threads}, alone);
    Executable executable(*cpu, graph);
    executable.write(op.input, values);
    executable.write(op.output, values);
    executable.program(program).run();
    return executable.read<float>(op.weights);
  };
  const std::vector<float> on_one = gradient_on(1);
  EXPECT_GT(on_one[13 * 16], 5000);  // the centre tap: 6,400 squares
  EXPECT_EQ(gradient_on(5), on_one);
}

TEST_F(CpuDevice, KeepsTheMeanOfAHugePatch) {
  Graph graph({});
  Parameters parameters(graph);
  Ops ops;
  const Tensor input = graph.planes(DType::f32, 1, {256, 256, 256}, Lifetime::persistent);
  Layers(graph, parameters, ops).norm_act("norm", input, 1);
  const Tensor moments = std::get<NormAct>(ops.front()).moments =
      graph.array(DType::f32, 2, Lifetime::persistent);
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
