#include <numeric>
#include <utility>

#include "kernels.hpp"
#include "muon.hpp"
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

void step_segment(const Update& op, const Memory& memory, const muon::Segment& segment,
                  const StepFactors& factors, float* scratch) {
  auto* values = memory.at<float>(op.parameters) + segment.first;
  auto* gradients = memory.at<float>(op.gradients) + segment.first;
  auto* velocity = memory.at<float>(op.velocity) + segment.first;
  auto* squares = memory.at<float>(op.squares) + segment.first;
  parallel_blocks(segment.count, block_elements, [&](std::int64_t first, std::int64_t last) {
    // Copies, which the stores below cannot alias.
    const Optimiser optimiser = op.optimiser;
    const StepFactors step = factors;
    switch (segment.rule) {
      case Optimiser::Kind::nesterov:
        VOXTRAIN_INDEPENDENT
        for (std::int64_t i = first; i < last; ++i)
          nesterov_step(optimiser, step, gradients[i], values[i], velocity[i]);
        break;
      case Optimiser::Kind::adamw:
        VOXTRAIN_INDEPENDENT
        for (std::int64_t i = first; i < last; ++i)
          adamw_step(optimiser, step, gradients[i], values[i], velocity[i], squares[i]);
        break;
      case Optimiser::Kind::muon:
        VOXTRAIN_INDEPENDENT
        for (std::int64_t i = first; i < last; ++i)
          follow_gradient(optimiser, step, gradients[i], velocity[i]);
    }
    std::fill(gradients + first, gradients + last, 0.0F);
  });
  if (segment.rule == Optimiser::Kind::muon)
    step_filter(op.optimiser, factors.learning_rate, segment, velocity, values, scratch);
}

}  // namespace

Kernel make_kernel(const Update& op) {
  const std::int64_t count = op.parameters.elements();
  const std::vector<muon::Segment> segments = muon::segments_of(op);
  const int rows = std::ranges::max(segments, {}, &muon::Segment::rows).rows;
  WorkspaceLayout workspace;
  const auto block_sums = workspace.reserve<double>(divide_up(count, block_elements));
  const auto scratch = workspace.reserve<float>(muon::square_count * rows * rows);
  return {workspace.bytes(), [=](const Memory& memory) {
            auto* gradients = memory.at<float>(op.gradients);
            StepReport& report = *memory.at<StepReport>(op.report);
            report.loss = std::exchange(*memory.at<float>(op.loss), 0.0F);
            report.gradient_norm = norm_of(gradients, count, block_sums.in(memory));
            if (is_skipped(report)) {
              std::fill_n(gradients, count, 0.0F);
              return;
            }
            report.updates += 1;
            const StepFactors factors =
                step_factors(op.optimiser, report, *memory.at<float>(op.learning_rate));
            for (const muon::Segment& segment : segments)
              step_segment(op, memory, segment, factors, scratch.in(memory));
          }};
}

}  // namespace voxtrain::cpu
