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

/// Of a filter that Muon steps, only the velocity changes here.
void step_segment(const Update& op, const Memory& memory, const muon::Segment& segment,
                  const StepFactors& factors) {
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
}

class Updater {
 public:
  Updater(const Update& op, RankGroup& ranks)
      : op_(op),
        ranks_(&ranks),
        segments_(muon::segments_of(op)),
        filters_(muon::dealt_filters(op, ranks.size())),
        block_sums_(
            workspace_.reserve<double>(divide_up(op.parameters.elements(), block_elements))) {
    for (const muon::Segment& filter : filters_) {
      if (filter.owner != ranks.rank()) continue;
      own_.emplace_back(filter,
                        workspace_.reserve<float>(muon::square_count * filter.rows * filter.rows));
    }
  }

  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_.bytes(); }

  void operator()(const Memory& memory) const {
    const std::int64_t count = op_.parameters.elements();
    auto* gradients = memory.at<float>(op_.gradients);
    StepReport& report = *memory.at<StepReport>(op_.report);
    report.loss = std::exchange(*memory.at<float>(op_.loss), 0.0F);
    report.gradient_norm = norm_of(gradients, count, block_sums_.in(memory));
    if (is_skipped(report)) {
      std::fill_n(gradients, count, 0.0F);
    } else {
      report.updates += 1;
      step(memory, step_factors(op_.optimiser, report, *memory.at<float>(op_.learning_rate)));
    }
    // After a skipped step too, so that no rank could be left waiting for one that disagreed.
    for (const muon::Segment& filter : filters_) {
      ranks_->start_broadcast(std::as_writable_bytes(std::span(
                                  memory.at<float>(op_.parameters) + filter.first, filter.count)),
                              filter.owner);
    }
  }

 private:
  void step(const Memory& memory, const StepFactors& factors) const {
    share_out(std::ssize(segments_), [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t i = first; i < last; ++i) step_segment(op_, memory, segments_[i], factors);
    });
    share_out(std::ssize(own_), [&](std::int64_t first, std::int64_t last) {
      for (const auto& [filter, scratch] : std::span(own_).subspan(first, last - first)) {
        step_filter(op_.optimiser, factors.learning_rate, filter,
                    memory.at<float>(op_.velocity) + filter.first,
                    memory.at<float>(op_.parameters) + filter.first, scratch.in(memory));
      }
    });
  }

  Update op_;
  RankGroup* ranks_;
  std::vector<muon::Segment> segments_;
  std::vector<muon::Segment> filters_;
  WorkspaceLayout workspace_;
  WorkspaceLayout::Part<double> block_sums_;
  std::vector<std::pair<muon::Segment, WorkspaceLayout::Part<float>>> own_;
};

}  // namespace

Kernel make_kernel(const Update& op, Peers& peers) {
  const Updater updater(op, peers.mesh.group(Mesh::Axis::all));
  return in_turn({{updater.workspace_bytes(), updater}, make_kernel(Wait(), peers)});
}

}  // namespace voxtrain::cpu
