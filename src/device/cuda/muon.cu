// The products are cuBLAS's. One filter's squares would leave most of a GPU idle, so filters with
// as many rows as each other take those steps together, one for each job.
#include <map>

#include "blas.hpp"
#include "launch.cuh"
#include "voxtrain/graph/layer_maths.hpp"

namespace voxtrain::cuda {
namespace {

/// One block for each filter.
struct ScaleGram {
  __device__ void operator()() const {
    float* gram = grams + job_index() * entries;
    const float scale =
        muon::gram_scale(block_total(entries, [&](int i) { return double{gram[i]} * gram[i]; }));
    for_each_item(entries, [&](std::int64_t i) { gram[i] *= scale; });
    if (thread_index() != 0) return;
    blends[job_index()] =
        is_skipped(*report) ? muon::Blend{0, 1} : muon::blend(optimiser, *learning_rate, scale);
  }

  float* grams;
  int entries;
  muon::Blend* blends;
  Optimiser optimiser;
  const float* learning_rate;
  const StepReport* report;
};

struct WriteLowerTerms {
  __device__ void operator()() const {
    const int first = job_index() * side * side;
    for_each_item(side * side, [&](std::int64_t i) {
      results[first + i] = muon::lower_terms(grams[first + i], i % (side + 1) == 0);
    });
  }

  const float* grams;
  float* results;
  int side;
};

struct Group {
  std::vector<muon::Segment> filters;
  WorkspaceLayout::Part<float> squares;  ///< [square][filter][row][column]
  WorkspaceLayout::Part<muon::Blend> blends;
};

void step_group(const Update& op, const Group& group, const Memory& memory,
                const Launcher& launcher, Blas& blas) {
  const int side = group.filters.front().rows;
  const auto count = static_cast<int>(group.filters.size());
  const auto square = [&](muon::Square which, int filter = 0) {
    return group.squares.in(memory) + (std::int64_t{which} * count + filter) * side * side;
  };
  const auto part = [&](const Tensor& all, int filter) {
    return memory.at<float>(all) + group.filters[filter].first;
  };
  muon::Blend* blends = group.blends.in(memory);
  // The two long products are most of the work. The iteration would magnify errors in the others.
  const bool rounds = op.precision == DType::bf16;

  for (int i = 0; i < count; ++i) {
    blas.multiply({part(op.velocity, i), part(op.velocity, i), square(muon::gram, i), side, side,
                   group.filters[i].columns, true, 1, rounds},
                  1.0F, 0.0F);
  }
  launch(launcher, 1, count,
         ScaleGram{square(muon::gram), side * side, blends, op.optimiser,
                   memory.at<float>(op.learning_rate), memory.at<StepReport>(op.report)});
  for (const muon::SquareProduct& next : muon::newton_schulz) {
    if (next.is_polynomial()) {
      launch(launcher, blocks_for(launcher, side * side, count), count,
             WriteLowerTerms{square(muon::gram), square(next.result), side});
    }
    blas.multiply({square(next.left), square(next.right), square(next.result), side, side, side,
                   false, count},
                  next.is_polynomial() ? muon::quadratic : 1.0F,
                  next.is_polynomial() ? 1.0F : 0.0F);
  }
  for (int i = 0; i < count; ++i) {
    blas.multiply({square(muon::total, i), part(op.velocity, i), part(op.exact_filters(), i), side,
                   group.filters[i].columns, side, false, 1, rounds},
                  &blends[i].of_product, &blends[i].of_values);
  }
}

}  // namespace

Kernel filter_steps(const Update& op, std::span<const muon::Segment> filters,
                    const Launcher& launcher, Blas& blas) {
  std::map<int, Group> groups;
  for (const muon::Segment& filter : filters) groups[filter.rows].filters.push_back(filter);
  WorkspaceLayout workspace;
  const auto for_blas = workspace.reserve<std::byte>(Blas::workspace_bytes);
  for (auto& [side, group] : groups) {
    group.squares =
        workspace.reserve<float>(group.filters.size() * muon::square_count * side * side);
    group.blends = workspace.reserve<muon::Blend>(group.filters.size());
  }
  return {workspace.bytes(), [=, &blas](const Memory& memory) {
            blas.use(for_blas.in(memory));
            for (const auto& [side, group] : groups) step_group(op, group, memory, launcher, blas);
          }};
}

}  // namespace voxtrain::cuda
