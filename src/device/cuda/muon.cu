// One filter's matrices would leave most of a GPU idle, so each launch takes many filters, one for
// each job.
#include "launch.cuh"
#include "voxtrain/graph/layer_maths.hpp"
#include "voxtrain/graph/muon.hpp"

namespace voxtrain::cuda {
namespace {

constexpr int most_filters = 32;

struct Filter {
  [[nodiscard]] __device__ float* square(muon::Square which) const {
    return scratch + which * rows * rows;
  }
  /// What the velocity is multiplied by.
  [[nodiscard]] __device__ float& scale() const { return *square(muon::square_count); }

  const float* velocity;
  float* values;
  float* scratch;
  int rows;
  int columns;
};

struct Filters {
  [[nodiscard]] __device__ Filter own() const { return all[job_index()]; }

  Filter all[most_filters];
};

/// A block's tile of a product, of which each thread sums four by four entries.
constexpr int tile = 64;
constexpr int tile_depth = 16;
constexpr int own_side = 4;
constexpr int threads_across = tile / own_side;
static_assert(threads_across * threads_across == block_threads);

/// A slice of an operand in shared memory. The padding spreads a transposing store over the banks.
struct alignas(16) Slice {
  /// Copies `tile` lines from `first_line` on. A line is a row of the matrix, or else a column.
  template <bool by_rows>
  __device__ void load(const float* matrix, int lines, int depth, int first_line, int first) {
    VOXTRAIN_UNROLL
    for (int turn = 0; turn < tile * tile_depth / block_threads; ++turn) {
      const int index = turn * block_threads + thread_index();
      const int line = by_rows ? index / tile_depth : index % tile;
      const int i = by_rows ? index % tile_depth : index / tile;
      const std::int64_t place = by_rows ? std::int64_t{first_line + line} * depth + first + i
                                         : std::int64_t{first + i} * lines + first_line + line;
      values[i][line] = first_line + line < lines && first + i < depth ? matrix[place] : 0;
    }
  }

  float values[tile_depth][tile + 4];
};

static __device__ inline Slice* slices() {
  __shared__ Slice both[2];
  return both;
}

/// Calls `finish(row, column, entry)` on this block's tile of a bᵀ if `transposed`, or else of a b.
template <bool transposed, class Finish>
__device__ void product(const float* a, const float* b, int rows, int columns, int depth,
                        const Finish& finish) {
  const int top = block_index() % divide_up(rows, tile) * tile;
  const int left = block_index() / divide_up(rows, tile) * tile;
  if (left >= columns) return;
  const int own_top = thread_index() / threads_across * own_side;
  const int own_left = thread_index() % threads_across * own_side;
  Slice& of_a = slices()[0];
  Slice& of_b = slices()[1];
  float sums[own_side * own_side]{};
  for (int first = 0; first < depth; first += tile_depth) {
    of_a.load<true>(a, rows, depth, top, first);
    of_b.load<transposed>(b, columns, depth, left, first);
    __syncthreads();
    VOXTRAIN_UNROLL
    for (int i = 0; i < tile_depth; ++i) {
      VOXTRAIN_UNROLL
      for (int j = 0; j < own_side * own_side; ++j)
        sums[j] += of_a.values[i][own_top + j / own_side] * of_b.values[i][own_left + j % own_side];
    }
    __syncthreads();
  }
  VOXTRAIN_UNROLL
  for (int j = 0; j < own_side * own_side; ++j) {
    const int row = top + own_top + j / own_side;
    const int column = left + own_left + j % own_side;
    if (row < rows && column < columns) finish(row, column, sums[j]);
  }
}

struct Gram {
  __device__ void operator()() const {
    const Filter x = filters.own();
    product<true>(
        x.velocity, x.velocity, x.rows, x.rows, x.columns,
        [&](int row, int column, float sum) { x.square(muon::gram)[row * x.rows + column] = sum; });
  }

  Filters filters;
};

/// One block for each filter.
struct ScaleGram {
  __device__ void operator()() const {
    const Filter x = filters.own();
    float* gram = x.square(muon::gram);
    const float scale = muon::gram_scale(
        block_total(x.rows * x.rows, [&](int i) { return double{gram[i]} * gram[i]; }));
    for_each_item(x.rows * x.rows, [&](std::int64_t i) { gram[i] *= scale; });
    if (thread_index() == 0) x.scale() = std::sqrt(scale);
  }

  Filters filters;
};

struct MultiplySquares {
  __device__ void operator()() const {
    const Filter x = filters.own();
    const float* left = x.square(next.left);
    product<false>(left, x.square(next.right), x.rows, x.rows, x.rows,
                   [&](int row, int column, float sum) {
                     const int place = row * x.rows + column;
                     x.square(next.result)[place] = next.finished(sum, left[place], row == column);
                   });
  }

  Filters filters;
  muon::SquareProduct next;
};

struct StepFilters {
  __device__ void operator()() const {
    if (is_skipped(*report)) return;
    const Filter x = filters.own();
    const float scale = x.scale();
    const float rate = *learning_rate;
    product<false>(x.square(muon::total), x.velocity, x.rows, x.columns, x.rows,
                   [&](int row, int column, float sum) {
                     muon::step(optimiser, rate, scale * sum,
                                x.values[std::int64_t{row} * x.columns + column]);
                   });
  }

  Filters filters;
  Optimiser optimiser;
  const float* learning_rate;
  const StepReport* report;
};

}  // namespace

std::function<void(const Memory&)> filter_steps(const Update& op, const Launcher& launcher,
                                                WorkspaceLayout& workspace) {
  std::vector<std::pair<muon::Segment, WorkspaceLayout::Part<float>>> planned;
  for (const muon::Segment& segment : muon::segments_of(op)) {
    if (segment.rule != Optimiser::Kind::muon) continue;
    planned.emplace_back(
        segment, workspace.reserve<float>(muon::square_count * segment.rows * segment.rows + 1));
  }
  return [=](const Memory& memory) {
    for (std::size_t first = 0; first < planned.size(); first += most_filters) {
      const int jobs = std::min<int>(most_filters, planned.size() - first);
      Filters filters{};
      int square_tiles = 0;
      int filter_tiles = 0;
      for (int job = 0; job < jobs; ++job) {
        const auto& [filter, scratch] = planned[first + job];
        filters.all[job] = {memory.at<float>(op.velocity) + filter.first,
                            memory.at<float>(op.parameters) + filter.first, scratch.in(memory),
                            filter.rows, filter.columns};
        const int down = divide_up(filter.rows, tile);
        square_tiles = std::max(square_tiles, down * down);
        filter_tiles = std::max(filter_tiles, down * divide_up(filter.columns, tile));
      }
      launch(launcher, square_tiles, jobs, Gram{filters});
      launch(launcher, 1, jobs, ScaleGram{filters});
      for (const muon::SquareProduct& next : muon::newton_schulz)
        launch(launcher, square_tiles, jobs, MultiplySquares{filters, next});
      launch(launcher, filter_tiles, jobs,
             StepFilters{filters, op.optimiser, memory.at<float>(op.learning_rate),
                         memory.at<StepReport>(op.report)});
    }
  };
}

}  // namespace voxtrain::cuda
