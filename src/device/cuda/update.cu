#include "launch.cuh"
#include "voxtrain/graph/layer_maths.hpp"
#include "voxtrain/graph/muon.hpp"

namespace voxtrain::cuda {
namespace {

constexpr int quad_floats = 4;

/// Four floats of a flat array; those past its end read as zero and are not written.
struct alignas(16) Quad {
  __device__ static Quad load(const float* array, std::int64_t index, std::int64_t count) {
    if ((index + 1) * quad_floats <= count) return reinterpret_cast<const Quad*>(array)[index];
    Quad quad;
    VOXTRAIN_UNROLL
    for (int i = 0; i < quad_floats; ++i)
      quad.values[i] = index * quad_floats + i < count ? array[index * quad_floats + i] : 0;
    return quad;
  }

  __device__ void store(float* array, std::int64_t index, std::int64_t count) const {
    if ((index + 1) * quad_floats <= count) {
      reinterpret_cast<Quad*>(array)[index] = *this;
      return;
    }
    VOXTRAIN_UNROLL
    for (int i = 0; i < quad_floats; ++i) {
      if (index * quad_floats + i < count) array[index * quad_floats + i] = values[i];
    }
  }

  float values[quad_floats];
};

struct SumSquares {
  __device__ void operator()() const {
    float sum = 0;
    for_each_item(divide_up(count, 4), [&](std::int64_t index) {
      const Quad quad = Quad::load(gradients, index, count);
      for (const float value : quad.values) sum += value * value;
    });
    const double total = block_reduce(sum);
    if (thread_index() == 0) block_sums[block_index()] = total;
  }

  const float* gradients;
  std::int64_t count;
  double* block_sums;
};

/// One block.
struct AddSquares {
  __device__ void operator()() const {
    const double total = block_total(blocks, [&](int i) { return block_sums[i]; });
    if (thread_index() == 0) *squares = static_cast<float>(total);
  }

  const double* block_sums;
  int blocks;
  float* squares;
};

/// One block.
struct WriteReport {
  __device__ void operator()() const {
    if (thread_index() != 0) return;
    report->loss = *loss;
    *loss = 0;
    report->gradient_norm = std::sqrt(*squares);
    if (!is_skipped(*report)) report->updates += 1;
  }

  const float* squares;
  float* loss;
  StepReport* report;
};

template <class From, class To>
struct Convert {
  __device__ void operator()() const {
    for_each_item(count, [&](std::int64_t i) { to[i] = narrow<To>(widen(from[i])); });
  }

  const From* from;
  To* to;
  std::int64_t count;
};

/// Of a filter that Muon steps, only the velocity changes here.
struct Step {
  __device__ void operator()() const {
    const bool skipped = is_skipped(*report);
    const bool is_adamw = rule == Optimiser::Kind::adamw;
    const bool is_muon = rule == Optimiser::Kind::muon;
    const StepFactors factors = step_factors(optimiser, *report, *learning_rate);
    for_each_item(divide_up(count, 4), [&](std::int64_t index) {
      const Quad gradient = Quad::load(gradients, index, count);
      Quad value = is_muon ? Quad{} : Quad::load(parameters, index, count);
      Quad speed = Quad::load(velocity, index, count);
      Quad square = is_adamw ? Quad::load(squares, index, count) : Quad{};
      Quad{}.store(gradients, index, count);
      if (skipped) return;
      VOXTRAIN_UNROLL
      for (int i = 0; i < quad_floats; ++i) {
        if (is_muon) {
          follow_gradient(optimiser, factors, gradient.values[i], speed.values[i]);
        } else if (is_adamw) {
          adamw_step(optimiser, factors, gradient.values[i], value.values[i], speed.values[i],
                     square.values[i]);
        } else {
          nesterov_step(optimiser, factors, gradient.values[i], value.values[i], speed.values[i]);
        }
      }
      if (!is_muon) value.store(parameters, index, count);
      speed.store(velocity, index, count);
      if (is_adamw) square.store(squares, index, count);
    });
  }

  Optimiser optimiser;
  Optimiser::Kind rule;
  std::int64_t count;
  float* parameters;
  float* gradients;
  float* velocity;
  float* squares;
  const float* learning_rate;
  const StepReport* report;
};

Kernel report_step(const Update& op, int rank, const Launcher& launcher, const SumOverRanks& sum) {
  // The norm's order of summation follows the blocks, and must be the same on unlike cards.
  const auto blocks_of = [](const Share& run) {
    return blocks_for({.multiprocessors = 128}, divide_up(run.count, quad_floats), 1,
                      4 * block_threads);
  };
  const std::vector<Share> runs = muon::counted_runs(op, rank);
  int blocks = 0;
  for (const Share& run : runs) blocks += blocks_of(run);
  WorkspaceLayout workspace;
  const auto block_sums = workspace.reserve<double>(blocks);
  const auto squares = workspace.reserve<float>(1);
  return {workspace.bytes(), [=](const Memory& memory) {
            for (double* sums = block_sums.in(memory); const Share& run : runs) {
              launch(launcher, blocks_of(run), 1,
                     SumSquares{memory.at<float>(op.gradients) + run.first, run.count, sums});
              sums += blocks_of(run);
            }
            launch(launcher, 1, 1, AddSquares{block_sums.in(memory), blocks, squares.in(memory)});
            if (op.deals_filters()) sum(squares.in(memory));
            launch(launcher, 1, 1,
                   WriteReport{squares.in(memory), memory.at<float>(op.loss),
                               memory.at<StepReport>(op.report)});
          }};
}

}  // namespace

Kernel update_but_for_filters(const Update& op, int rank, const Launcher& launcher,
                              const SumOverRanks& sum) {
  const auto step = [=, segments = muon::segments_of(op)](const Memory& memory) {
    for (const muon::Segment& segment : segments) {
      const auto part = [&](const Tensor& all) { return memory.at<float>(all) + segment.first; };
      if (!segment.is_stepped_on(rank)) {
        VOXTRAIN_CUDA(cudaMemsetAsync, part(op.gradients), 0, segment.count * sizeof(float),
                      launcher.stream);
        continue;
      }
      launch(launcher, blocks_for(launcher, divide_up(segment.count, quad_floats)), 1,
             Step{op.optimiser, segment.rule, segment.count, part(op.parameters),
                  part(op.gradients), part(op.velocity), part(op.squares),
                  memory.at<float>(op.learning_rate), memory.at<StepReport>(op.report)});
    }
  };
  return in_turn({report_step(op, rank, launcher, sum), {.run = step}});
}

void convert(const Launcher& launcher, const float* from, Bf16* to, std::int64_t count) {
  launch(launcher, blocks_for(launcher, count), 1, Convert<float, Bf16>{from, to, count});
}

void convert(const Launcher& launcher, const Bf16* from, float* to, std::int64_t count) {
  launch(launcher, blocks_for(launcher, count), 1, Convert<Bf16, float>{from, to, count});
}

}  // namespace voxtrain::cuda
