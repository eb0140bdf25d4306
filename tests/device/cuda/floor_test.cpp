// The floor's model of traffic, against the pages that the kernels touch under the harness.
#include "voxtrain/benchmark/step.hpp"

#include "fixture.hpp"
#include "voxtrain/graph/executable.hpp"

namespace voxtrain::testing {
namespace {

using Traffic = UnderHarness;

/// A page that one kernel reads and then writes shows only once.
double changed_in_place(const Op& op) {
  std::size_t bytes = 0;
  for (const Tensor& tensor : reads_of(op)) bytes += tensor.bytes();
  for (const Tensor& tensor : writes_of(op)) bytes += tensor.bytes();
  const auto* conv = std::get_if<ConvForward>(&op);
  if (conv != nullptr && conv->skip.exists()) bytes += conv->output.bytes();
  return static_cast<double>(bytes - bytes_of(op));
}

TEST_F(Traffic, OfTheKernelsIsWhatTheFloorCounts) {
  const auto device = make_device({.deterministic = true, .capture = false});
  const TrainingGraph step({.network = {.classes = 3,
                                        .patch = {16, 32, 32},
                                        .stages = {{16}, {16, {3, 3, 3}, {2, 2, 2}}}},
                            .precision = DType::bf16},
                           device->traits());
  Graph one_by_one = step.graph;
  std::vector<std::pair<Op, ProgramId>> programs;
  for (const Op& op : step.graph.programs()[step.accumulate])
    programs.emplace_back(op, one_by_one.add_program({op}));
  Executable executable(*device, one_by_one);
  int compared = 0;
  for (const auto& [op, program] : programs) {
    const double model = gpu_traffic(op) - changed_in_place(op);
    if (model < 256 << 10) continue;  // pages are too coarse for these
    executable.program(program).run();
    executable.read<float>(step.state.loss);
    harness::settings().counts_traffic = true;
    harness::counts().traffic = 0;
    executable.program(program).run();
    executable.read<float>(step.state.loss);
    harness::settings().counts_traffic = false;
    EXPECT_NEAR(static_cast<double>(harness::counts().traffic) / model, 1, 0.1) << name_of(op);
    ++compared;
  }
  EXPECT_GT(compared, 20);
}

}  // namespace
}  // namespace voxtrain::testing
