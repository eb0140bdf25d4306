// A column is one 4×4 tile taken through every slice of a sample. Columns are transformed a few at
// a time into 36 matrices, with a row per slice and a row of zeros between columns. The three
// slices under an output are then three consecutive rows, so the sum along z and over channels is
// a single matrix product whose left operand has overlapping rows.
#include "winograd.hpp"

#include "parallel.hpp"
#include "winograd_maths.hpp"

namespace voxtrain::cpu::winograd {
namespace {

constexpr int tile = 4;
constexpr int span = 6;
constexpr int points = span * span;

/// 36 matrices in the workspace.
struct Matrices {
  Matrices(WorkspaceLayout& workspace, std::int64_t floats)
      // An odd number of cache lines apart, so that the 36 do not contend for one cache set.
      : step(round_up(floats, 32) + 16), part(workspace.reserve<float>(points * step)) {}

  std::int64_t step;
  WorkspaceLayout::Part<float> part;
};

/// How a tensor of `extent` is cut into columns, and those into chunks that stay in cache.
struct Columns {
  explicit Columns(const Convolution& op)
      : extent(op.input.extent),
        halo(op.padding[0]),
        taps(op.weights.extent[0]),
        across(divide_up(extent[2], tile)),
        per_sample(divide_up(extent[1], tile) * across),
        count(op.input.batch * per_sample),
        rows_each(extent[0] + halo) {
    constexpr int cached_floats = 1 << 19;
    const int rows =
        std::max(192, cached_floats / (points * (op.input.channels + op.output.channels)));
    per_chunk = divide_up(count, divide_up(count, divide_up(rows, rows_each)));
  }

  /// With room for the overlap and for the overhang of the last block.
  [[nodiscard]] std::int64_t chunk_floats(int channels) const {
    return std::int64_t{per_chunk * rows_each + block_rows + taps} * channels;
  }

  Extent extent;
  int halo;
  int taps;
  int across;
  int per_sample;
  int count;
  int rows_each;
  int per_chunk = 1;
};

/// The `side` × `side` voxels of a tensor that belong to one row of the matrices.
template <class T, int side>
class Tile {
 public:
  Tile(const Columns& columns, const Tensor& tensor, const Memory& memory, int column, int z)
      : channels_(tensor.channels), row_step_(std::int64_t{columns.extent[2]} * channels_) {
    constexpr int margin = (side - tile) / 2;
    const int in_sample = column % columns.per_sample;
    const Extent corner{z, in_sample / columns.across * tile - margin,
                        in_sample % columns.across * tile - margin};
    values_ = memory.at<T>(tensor);
    corner_ = (column / columns.per_sample * tensor.voxels() + offset_of(corner, columns.extent)) *
              channels_;
    for (int i = 0; i < side; ++i) {
      has_row_[i] = corner[1] + i >= 0 && corner[1] + i < columns.extent[1];
      has_column_[i] = corner[2] + i >= 0 && corner[2] + i < columns.extent[2];
    }
  }

  [[nodiscard]] bool has(int y, int x) const { return has_row_[y] && has_column_[x]; }
  [[nodiscard]] T* at(int y, int x, int channel) const {
    return values_ + (corner_ + y * row_step_ + x * channels_ + channel);
  }

 private:
  std::int64_t channels_;
  std::int64_t row_step_;
  T* values_;
  std::int64_t corner_;
  std::array<bool, side> has_row_;
  std::array<bool, side> has_column_;
};

struct Chunk {
  int first_column;
  int rows;
};

template <class Body>
void for_each_chunk(const Columns& columns, const Body& body) {
  for (int first = 0; first < columns.count; first += columns.per_chunk) {
    body(Chunk{first, std::min(columns.per_chunk, columns.count - first) * columns.rows_each});
  }
}

/// Transforms a chunk of `tensor` into `to`, below `blank_rows` of zeros. The rows that a product's
/// last block overhangs are cleared too.
template <class T, auto& transform, int side>
void spread(const Columns& columns, Chunk chunk, const Tensor& tensor, const Memory& memory,
            const Matrices& to, int blank_rows) {
  const int channels = tensor.channels;
  parallel_for(chunk.rows + block_rows + columns.taps, [&](std::int64_t task) {
    float* row = to.part.in(memory) + task * channels;
    const std::int64_t step = to.step;
    const int index = static_cast<int>(task) - blank_rows;
    if (index < 0 || index >= chunk.rows || index % columns.rows_each == columns.extent[0]) {
      for (int point = 0; point < points; ++point) std::fill_n(row + point * step, channels, 0.0F);
      return;
    }
    const Tile<T, side> from(columns, tensor, memory,
                             chunk.first_column + index / columns.rows_each,
                             index % columns.rows_each);
    for (int channel = 0; channel < channels; channel += lanes) {
      in_both_axes(
          transform,
          [&](int y, int x) { return from.has(y, x) ? load(from.at(y, x, channel)) : Vector{}; },
          [&](int y, int x, const Vector& value) {
            store(row + (y * span + x) * step + channel, value);
          });
    }
  });
}

template <class T>
void gather(const Columns& columns, Chunk chunk, const Matrices& from, const Tensor& tensor,
            const Memory& memory, bool accumulate) {
  const int channels = tensor.channels;
  parallel_for(chunk.rows, [&](std::int64_t task) {
    const auto index = static_cast<int>(task);
    if (index % columns.rows_each == columns.extent[0]) return;
    const float* row = from.part.in(memory) + task * channels;
    const std::int64_t step = from.step;
    const Tile<T, tile> to(columns, tensor, memory, chunk.first_column + index / columns.rows_each,
                           index % columns.rows_each);
    for (int channel = 0; channel < channels; channel += lanes) {
      in_both_axes(
          gather_output, [&](int y, int x) { return load(row + (y * span + x) * step + channel); },
          [&](int y, int x, const Vector& value) {
            if (to.has(y, x))
              store(to.at(y, x, channel), accumulate ? value + load(to.at(y, x, channel)) : value);
          });
    }
  });
}

/// Transformed filters, or their gradients: for each point, panels of [tap][source channel][16].
struct Filters {
  Filters(WorkspaceLayout& workspace, int taps, int source_channels, int target_channels)
      : sources(source_channels),
        depth(taps * source_channels),
        panels(target_channels / block_columns),
        panel_floats(std::int64_t{round_up(depth, block_rows)} * block_columns),
        matrices(workspace, panels * panel_floats) {}

  [[nodiscard]] float* at(const Memory& memory, std::int64_t point, std::int64_t panel,
                          std::int64_t row) const {
    return matrices.part.in(memory) + point * matrices.step + panel * panel_floats +
           row * block_columns;
  }

  /// Calls `body(place of point 0, tap, source channel, first target channel)` for each vector.
  template <class Body>
  void for_each(const Memory& memory, const Body& body) const {
    parallel_for(std::int64_t{panels} * depth, [&](std::int64_t task) {
      const auto panel = static_cast<int>(task / depth);
      const auto row = static_cast<int>(task % depth);
      for (int half = 0; half < block_columns; half += lanes) {
        body(at(memory, 0, panel, row) + half, row / sources, row % sources,
             panel * block_columns + half);
      }
    });
  }

  int sources;
  int depth;
  int panels;
  std::int64_t panel_floats;
  Matrices matrices;
};

std::int64_t weight_offset(const Tensor& weights, int output, const Extent& tap, int input) {
  return (output * weights.voxels() + offset_of(tap, weights.extent)) * weights.channels + input;
}

/// The data gradient is the same convolution with the filter `reversed` in space and in channels.
void spread_filters(const Tensor& weights, bool reversed, const Memory& memory, const Filters& to) {
  const float* values = memory.at<float>(weights);
  const std::int64_t output_step = weight_offset(weights, 1, {}, 0);
  to.for_each(memory, [&](float* place, int z, int source, int target) {
    const auto read = [&](int y, int x) {
      if (reversed)
        return load(values + weight_offset(weights, source,
                                           {weights.extent[0] - 1 - z, 2 - y, 2 - x}, target));
      const float* first = values + weight_offset(weights, target, {z, y, x}, source);
      Vector vector{};
      VOXTRAIN_UNROLL
      for (int lane = 0; lane < lanes; ++lane) vector[lane] = first[lane * output_step];
      return vector;
    };
    in_both_axes(spread_filter, read,
                 [place, step = to.matrices.step](int y, int x, const Vector& value) {
                   store(place + (y * span + x) * step, value);
                 });
  });
}

void add_filter_gradients(const Filters& from, const Memory& memory, const Tensor& weights) {
  auto* values = memory.at<float>(weights);
  const std::int64_t output_step = weight_offset(weights, 1, {}, 0);
  from.for_each(memory, [&](const float* place, int z, int source, int target) {
    in_both_axes(
        gather_filter,
        [place, step = from.matrices.step](int y, int x) {
          return load(place + (y * span + x) * step);
        },
        [&](int y, int x, const Vector& value) {
          float* first = values + weight_offset(weights, target, {z, y, x}, source);
          VOXTRAIN_UNROLL
          for (int lane = 0; lane < lanes; ++lane) first[lane * output_step] += value[lane];
        });
  });
}

template <class T>
Kernel convolve(const Convolution& op, bool reversed, bool accumulate) {
  const Tensor source = reversed ? op.output : op.input;
  const Tensor target = reversed ? op.input : op.output;
  const Columns columns(op);
  WorkspaceLayout workspace;
  const Filters filters(workspace, columns.taps, source.channels, target.channels);
  const Matrices sources(workspace, columns.chunk_floats(source.channels));
  const Matrices targets(workspace, columns.chunk_floats(target.channels));
  return {
      workspace.bytes(), [=](const Memory& memory) {
        spread_filters(op.weights, reversed, memory, filters);
        for_each_chunk(columns, [&](Chunk chunk) {
          spread<T, spread_input, span>(columns, chunk, source, memory, sources, columns.halo);
          parallel_for(std::int64_t{points} * filters.panels, [&](std::int64_t task) {
            const std::int64_t point = task / filters.panels;
            const std::int64_t panel = task % filters.panels;
            for (std::int64_t row = 0; row < chunk.rows; row += block_rows) {
              multiply({.a = sources.part.in(memory) + point * sources.step + row * source.channels,
                        .a_row_step = source.channels,
                        .a_depth_step = 1,
                        .b = filters.at(memory, point, panel, 0),
                        .b_depth_step = block_columns,
                        .c = targets.part.in(memory) + point * targets.step +
                             row * target.channels + panel * block_columns,
                        .c_row_step = target.channels,
                        .depth = filters.depth,
                        .accumulate = false});
            }
          });
          gather<T>(columns, chunk, targets, target, memory, accumulate);
        });
      }};
}

template <class T>
Kernel weight_gradient(const Convolution& op) {
  const Columns columns(op);
  WorkspaceLayout workspace;
  const Filters filters(workspace, columns.taps, op.input.channels, op.output.channels);
  const Matrices inputs(workspace, columns.chunk_floats(op.input.channels));
  const Matrices outputs(workspace, columns.chunk_floats(op.output.channels));
  return {
      workspace.bytes(), [=](const Memory& memory) {
        for_each_chunk(columns, [&](Chunk chunk) {
          spread<T, spread_input, span>(columns, chunk, op.input, memory, inputs, columns.halo);
          spread<T, spread_output, tile>(columns, chunk, op.output, memory, outputs, 0);
          parallel_for(std::int64_t{points} * filters.panels, [&](std::int64_t task) {
            const std::int64_t point = task / filters.panels;
            const std::int64_t panel = task % filters.panels;
            for (int row = 0; row < filters.depth; row += block_rows) {
              multiply({.a = inputs.part.in(memory) + point * inputs.step + row,
                        .a_row_step = 1,
                        .a_depth_step = op.input.channels,
                        .b = outputs.part.in(memory) + point * outputs.step + panel * block_columns,
                        .b_depth_step = op.output.channels,
                        .c = filters.at(memory, point, panel, row),
                        .c_row_step = block_columns,
                        .depth = chunk.rows,
                        .accumulate = chunk.first_column > 0});
            }
          });
        });
        add_filter_gradients(filters, memory, op.weights);
      }};
}

}  // namespace

bool suits(const Convolution& op) {
  const Extent& kernel = op.weights.extent;
  const bool possible = kernel[0] <= 3 && kernel[1] == 3 && kernel[2] == 3 &&
                        voxels(op.stride) == 1 && op.input.extent == op.output.extent &&
                        op.input.channels % block_columns == 0 &&
                        op.output.channels % block_columns == 0;
  // With few voxels to a channel, transforming the filters costs more than the products save.
  return possible && widest_vectors() != Vectors::baseline &&
         op.input.voxels() >= 4 * std::int64_t{std::max(op.input.channels, op.output.channels)};
}

Kernel make_kernel(const ConvForward& op) {
  return with_activation_type(op.input.type,
                              [&]<class T>(T) { return convolve<T>(op, false, op.accumulate); });
}

Kernel make_kernel(const ConvDataGradient& op) {
  return with_activation_type(op.input.type,
                              [&]<class T>(T) { return convolve<T>(op, true, op.accumulate); });
}

Kernel make_kernel(const ConvWeightGradient& op) {
  return with_activation_type(op.input.type, [&]<class T>(T) { return weight_gradient<T>(op); });
}

}  // namespace voxtrain::cpu::winograd
