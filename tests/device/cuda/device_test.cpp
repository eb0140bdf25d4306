#include "check/whole_steps.hpp"
#include "context.hpp"
#include "fixture.hpp"
#include "support/pytorch_fixture.hpp"
#include "voxtrain/graph/executable.hpp"
#include "voxtrain/net/budget.hpp"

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

TEST_F(CudaDevice, StepsWithMuonAsTheReferenceDoesCapturedOrNot) {
  constexpr auto muon = Optimiser::Kind::muon;
  const auto device = make_device();
  const WholeSteps captured = steps_on_device(*device, DType::f32, muon);
  EXPECT_NO_THROW(
      check_close(captured, steps_in_reference(device->traits(), DType::f32, muon), 2e-5));
  EXPECT_NO_THROW(check_close(
      captured,
      steps_on_device(*make_device({.deterministic = true, .capture = false}), DType::f32, muon),
      0));
}

TEST_F(CudaDevice, MatchesPyTorchsLossesOfAnswers) {
  check_answers_against_pytorch(*make_device());
}

TEST_F(CudaDevice, MatchesPyTorchsLossesWithUndrawnLabels) {
  check_undrawn_against_pytorch(*make_device());
}

TEST_F(CudaDevice, MatchesPyTorchsMuon) { check_muon_against_pytorch(*make_device()); }

TEST_F(CudaDevice, FindsTheSameGradientNormOnUnlikeCards) {
  const auto norms_on = [&](int multiprocessors) {
    harness::settings().multiprocessors = multiprocessors;
    Graph graph({});
    const auto floats = [&](int count) {
      return graph.array(DType::f32, count, Lifetime::persistent);
    };
    constexpr int count = 100'000;
    const Update update{{Optimiser::Kind::nesterov},
                        floats(count),
                        floats(count),
                        floats(count),
                        floats(0),
                        floats(1),
                        floats(1),
                        floats(3)};
    const ProgramId program = graph.add_program({update});
    const auto device = make_device();
    Executable executable(*device, graph);
    std::vector<float> norms;
    for (Random random(1); norms.size() < 12;) {
      // A few large terms, beside which the order of the rest shows.
      std::vector<float> gradients(count);
      for (float& gradient : gradients) gradient = std::exp(4 * random.normal());
      executable.write(update.gradients, gradients);
      executable.program(program).run();
      norms.push_back(executable.read<StepReport>(update.report).front().gradient_norm);
    }
    return norms;
  };
  EXPECT_EQ(norms_on(1), norms_on(8));
}

TEST_F(CudaDevice, SumsAWholeBucketBeforeItsMemoryIsMeasured) {
  harness::counts().largest_sum = 0;
  cuda::Context({}, alone).connect();
  EXPECT_EQ(harness::counts().largest_sum * sizeof(float), make_device()->traits().bucket_bytes);
}

TEST_F(CudaDevice, PlansAnH100sTimeFromItsEstimatedStep) {
  harness::settings().multiprocessors = 132;
  const double flops = 2 * training_flops(plan_network({.median_extent = {128, 128, 128}}));
  EXPECT_NEAR(flops / make_device()->traits().nominal_flops, 0.031, 0.002);
}

TEST_F(CudaDevice, IsFoundUnderEachOfSlurmsWaysOfShowingGpus) {
  EXPECT_EQ(find_gpu(5, true).gpu.value_or(Gpu{}).pci_address, "ffff:05:00.0");
  harness::settings().visible_gpus = 1;
  EXPECT_EQ(find_gpu(5, true).gpu.value_or(Gpu{}).pci_address, "ffff:00:00.0");
  harness::settings().visible_gpus = 0;
  EXPECT_TRUE(mentions(find_gpu(0, false).why_not, {"no GPU is visible", "--gpus-per-node"}));
}

TEST_F(CudaDevice, StepsInBf16AreHeldToLessThanATwentieth) {
  const auto device = make_device();
  const WholeSteps expected = steps_in_reference(device->traits(), DType::bf16);
  WholeSteps steps = steps_on_device(*device, DType::bf16);
  const auto check = [&] { check_close(steps, expected, tolerance_in(DType::bf16)); };
  EXPECT_NO_THROW(check());
  for (float& change : steps.parameters) change *= 1.05F;
  EXPECT_TRUE(fails_with(check, {"changes are off"}));
}

}  // namespace
}  // namespace voxtrain::testing
