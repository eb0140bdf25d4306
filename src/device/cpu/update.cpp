#include <numeric>
#include <utility>

#include "kernels.hpp"
#include "muon.hpp"
#include "parallel.hpp"
#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/graph/layer_maths.hpp"

namespace voxtrain::cpu {
namespace {

double squares_of(const float* values, std::int64_t count, double* block_sums) {
  parallel_blocks(count, block_elements, [=](std::int64_t first, std::int64_t last) {
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (std::int64_t i = first; i < last; ++i) squares += double{values[i]} * values[i];
    block_sums[first / block_elements] = squares;
  });
  return std::accumulate(block_sums, block_sums + divide_up(count, block_elements), 0.0);
}

template <class From, class To>
void convert(const From* from, To* to, const Share& run) {
  parallel_blocks(run.count, block_elements, [&](std::int64_t first, std::int64_t last) {
    VOXTRAIN_INDEPENDENT
    for (std::int64_t i = run.first + first; i < run.first + last; ++i)
      to[i] = narrow<To>(widen(from[i]));
  });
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
  Updater(const Update& op, Peers& peers)
      : op_(op),
        peers_(&peers),
        rank_(op.ranks > 1 ? peers.mesh.rank() : 0),
        segments_(muon::segments_of(op)),
        filters_(muon::filter_shares(op)),
        counted_(muon::counted_runs(op, rank_)),
        block_sums_(
            workspace_.reserve<double>(divide_up(op.parameters.elements(), block_elements))),
        rounded_(workspace_.reserve<Bf16>(op.masters.exists() ? op.masters.elements() : 0)) {
    for (const muon::Segment& filter : muon::own_filters(op, rank_)) {
      own_.emplace_back(filter,
                        workspace_.reserve<float>(muon::square_count * filter.rows * filter.rows));
    }
  }

  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_.bytes(); }

  void operator()(const Memory& memory) const {
    StepReport& report = *memory.at<StepReport>(op_.report);
    report.loss = std::exchange(*memory.at<float>(op_.loss), 0.0F);
    report.gradient_norm = gradient_norm(memory);
    if (is_skipped(report)) {
      std::fill_n(memory.at<float>(op_.gradients), op_.parameters.elements(), 0.0F);
    } else {
      report.updates += 1;
      step(memory, step_factors(op_.optimiser, report, *memory.at<float>(op_.learning_rate)));
    }
    // After a skipped step too, so that no rank could be left waiting for one that disagreed.
    hand_out_filters(memory);
  }

 private:
  [[nodiscard]] RankGroup& ranks() const { return peers_->mesh.group(Mesh::Axis::all); }

  void wait() const {
    const Stopwatch watch;
    ranks().wait();
    peers_->waited_seconds += watch.seconds();
  }

  [[nodiscard]] float gradient_norm(const Memory& memory) const {
    std::vector<double> squares(op_.ranks);
    for (const Share& run : counted_) {
      squares[rank_] += squares_of(memory.at<float>(op_.gradients) + run.first, run.count,
                                   block_sums_.in(memory));
    }
    if (op_.deals_filters()) {
      ranks().start_all_gather(std::as_writable_bytes(std::span(squares)));
      wait();
    }
    return static_cast<float>(std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0)));
  }

  void step(const Memory& memory, const StepFactors& factors) const {
    share_out(std::ssize(segments_), [&](std::int64_t first, std::int64_t last) {
      for (const muon::Segment& segment : std::span(segments_).subspan(first, last - first)) {
        if (segment.is_stepped_on(rank_)) {
          step_segment(op_, memory, segment, factors);
        } else {
          std::fill_n(memory.at<float>(op_.gradients) + segment.first, segment.count, 0.0F);
        }
      }
    });
    share_out(std::ssize(own_), [&](std::int64_t first, std::int64_t last) {
      for (const auto& [filter, scratch] : std::span(own_).subspan(first, last - first)) {
        step_filter(op_.optimiser, factors.learning_rate, filter,
                    memory.at<float>(op_.velocity) + filter.first,
                    memory.at<float>(op_.exact_filters()) + filter.first, scratch.in(memory));
      }
    });
  }

  template <class Value>
  void broadcast(Value* values) const {
    if (!op_.deals_filters()) return;
    for (const auto& [first, count, owner] : filters_)
      ranks().start_broadcast(std::as_writable_bytes(std::span(values + first, count)), owner);
    wait();
  }

  void hand_out_filters(const Memory& memory) const {
    auto* parameters = memory.at<float>(op_.parameters);
    if (!op_.masters.exists()) return broadcast(parameters);
    for (const auto& [filter, scratch] : own_)
      convert(memory.at<float>(op_.masters), rounded_.in(memory), filter);
    broadcast(rounded_.in(memory));
    for (const Share& filter : filters_) convert(rounded_.in(memory), parameters, filter);
  }

  Update op_;
  Peers* peers_;
  int rank_;
  std::vector<muon::Segment> segments_;
  std::vector<Share> filters_;
  std::vector<Share> counted_;
  WorkspaceLayout workspace_;
  WorkspaceLayout::Part<double> block_sums_;
  WorkspaceLayout::Part<Bf16> rounded_;
  std::vector<std::pair<muon::Segment, WorkspaceLayout::Part<float>>> own_;
};

}  // namespace

Kernel make_kernel(const Update& op, Peers& peers) {
  const Updater updater(op, peers);
  return {updater.workspace_bytes(), updater};
}

}  // namespace voxtrain::cpu
