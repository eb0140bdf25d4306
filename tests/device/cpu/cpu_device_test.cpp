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
