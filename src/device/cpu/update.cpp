#include <numeric>
#include <utility>

#include "kernels.hpp"
#include "parallel.hpp"
#include "voxtrain/graph/layer_maths.hpp"

namespace voxtrain::cpu {
namespace {

float norm_of(const float* values, std::int64_t count, double* block_sums) {
  parallel_blocks(count, block_elements, [=](std::int64_t first, std::int64_t last) {
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (std::int64_t i = first; i < last; ++i) squares += double{values[i]} * values[i];
    block_sums[first / block_elements] = squares;
  });
  return static_cast<float>(
      std::sqrt(std::accumulate(block_sums, block_sums + divide_up(count, block_elements), 0.0)));
}

void update(const Update& op, const Memory& memory, double* block_sums) {
  const std::int64_t count = op.parameters.elements();
  auto* values = memory.at<float>(op.parameters);
  auto* gradients = memory.at<float>(op.gradients);
  auto* velocity = memory.at<float>(op.velocity);
  auto* squares = memory.at<float>(op.squares);

  StepReport& report = *memory.at<StepReport>(op.report);
  report.loss = std::exchange(*memory.at<float>(op.loss), 0.0F);
  report.gradient_norm = norm_of(gradients, count, block_sums);
  if (!std::isfinite(report.gradient_norm)) {
    std::fill_n(gradients, count, 0.0F);
    return;
  }
  report.updates += 1;

  const StepFactors factors =
      step_factors(op.optimiser, report, *memory.at<float>(op.learning_rate));
  parallel_blocks(count, block_elements, [&](std::int64_t first, std::int64_t last) {
    // Copies, which the stores below cannot alias.
    const Optimiser optimiser = op.optimiser;
    const StepFactors step = factors;
    if (optimiser.kind == Optimiser::Kind::adamw) {
      VOXTRAIN_INDEPENDENT
      for (std::int64_t i = first; i < last; ++i)
        adamw_step(optimiser, step, gradients[i], values[i], velocity[i], squares[i]);
    } else {
      VOXTRAIN_INDEPENDENT
      for (std::int64_t i = first; i < last; ++i)
        nesterov_step(optimiser, step, gradients[i], values[i], velocity[i]);
    }
    std::fill(gradients + first, gradients + last, 0.0F);
  });
}

}  // namespace

Kernel make_kernel(const Update& op) {
  WorkspaceLayout workspace;
  const auto block_sums =
      workspace.reserve<double>(divide_up(op.parameters.elements(), block_elements));
  return {workspace.bytes(),
          [=](const Memory& memory) { update(op, memory, block_sums.in(memory)); }};
}

}  // namespace voxtrain::cpu
