#include "check/whole_steps.hpp"
#include "engines.hpp"
#include "fixture.hpp"
#include "support/pytorch_fixture.hpp"

namespace voxtrain::testing {
namespace {

using CudaDevice = UnderHarness;

TEST_F(CudaDevice, PassesTheOperatorTable) {
  const auto device = make_device();
  for (const DType type : {DType::f32, DType::bf16}) {
    // A race shows in one order of the threads or in the other.
    harness::settings().reverse_threads = type == DType::bf16;
    for (const OperatorCase& entry : operator_table())
      EXPECT_NO_THROW(check_case(entry, type, *device))
          << entry.name << (type == DType::bf16 ? " in bf16" : " in fp32");
  }
}

TEST_F(CudaDevice, MatchesPyTorch) { check_against_pytorch(*make_device()); }

TEST_F(CudaDevice, ReplaysStepsAsGraphsWithTheSameResult) {
  const harness::Counts before = harness::counts();
  const auto device = make_device();
  const WholeSteps captured = steps_on_device(*device, DType::f32);
  EXPECT_EQ(harness::counts().graph_launches - before.graph_launches, 6);
  EXPECT_NO_THROW(check_close(
      captured,
      steps_on_device(*make_device({.deterministic = true, .capture = false}), DType::f32), 0));
  EXPECT_EQ(harness::counts().graph_launches - before.graph_launches, 6);
  EXPECT_NO_THROW(check_close(captured, steps_in_reference(device->traits(), DType::f32), 2e-5));
}

TEST_F(CudaDevice, PassesOverAFastEngineThatIsWrong) {
  const OperatorCase forward_only{"", [](Trial& trial) {
                                    trial.differentiate({trial.layers.convolve(
                                        "c", trial.variable(2, {4, 6, 8}, 32), 32, {3, 3, 3})});
                                    trial.backward.clear();
                                  }};
  Trial trial({DType::bf16, 8});
  forward_only.build(trial);
  const auto engines =
      cuda::find_engines(nullptr, cuda::problem_of(std::get<ConvForward>(trial.forward.at(0))),
                         {.workspace_cap = 1U << 30U});
  harness::settings().broken_engine = engines.front().number;
  EXPECT_NO_THROW(check_case(forward_only, DType::bf16, *make_device({})));
  EXPECT_THROW(check_case(forward_only, DType::bf16, *make_device({.deterministic = true})), Error);
}

TEST_F(CudaDevice, IsFoundUnderEachOfSlurmsWaysOfShowingGpus) {
  EXPECT_EQ(find_gpu(5, true).gpu.value_or(Gpu{}).pci_address, "ffff:05:00.0");
  harness::settings().visible_gpus = 1;
  EXPECT_EQ(find_gpu(5, true).gpu.value_or(Gpu{}).pci_address, "ffff:00:00.0");
  harness::settings().visible_gpus = 0;
  EXPECT_TRUE(mentions(find_gpu(0, false).why_not, {"no GPU is visible", "--gpus-per-node"}));
}

}  // namespace
}  // namespace voxtrain::testing
