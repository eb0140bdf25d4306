// A tensor is cut into tiles, and a chunk of tiles at a time is transformed into one matrix for
// each point: a row per tile, a column per channel. The convolution is then a product of matrices
// at each point.
#include "winograd.hpp"

#include <omp.h>

#include "parallel.hpp"
#include "winograd_maths.hpp"

namespace voxtrain::cpu::winograd {
namespace {

/// A matrix for each point, in the workspace.
struct Matrices {
  Matrices(WorkspaceLayout& workspace, int points, int rows, int columns)
      : row_step(columns),
        point_step(odd_lines(rows * row_step)),
        part(workspace.reserve<float>(points * point_step)) {}

  [[nodiscard]] float* at(const Memory& memory, std::int64_t point, std::int64_t row,
                          std::int64_t column) const {
    return part.in(memory) + point * point_step + row * row_step + column;
  }

  std::int64_t row_step;
  std::int64_t point_step;
  WorkspaceLayout::Part<float> part;
};

/// A box of a tensor, which may hang over its edges.
template <class T>
class Window {
 public:
  Window(const Tensor& tensor, const Memory& memory, int sample, const Extent& corner)
      : values_(memory.at<T>(tensor)),
        extent_(tensor.extent),
        corner_(corner),
        channels_(tensor.channels),
        first_((sample * tensor.voxels() + offset_of(corner, extent_)) * channels_) {}

  [[nodiscard]] bool has(int z, int y, int x) const {
    return inside(0, z) && inside(1, y) && inside(2, x);
  }

  [[nodiscard]] T* at(int z, int y, int x, int channel) const {
    return values_ + (first_ + offset_of({z, y, x}, extent_) * channels_ + channel);
  }

  /// The processor sees no pattern in so many short rows. Asking for what lies outside is harmless,
  /// and cheaper than the test.
  void prefetch(int z, int y, int x, int channel) const {
    constexpr int to_second_cache = 2;
    __builtin_prefetch(at(z, y, x, channel), 0, to_second_cache);
  }

 private:
  [[nodiscard]] bool inside(int axis, int i) const {
    return static_cast<unsigned>(corner_[axis] + i) < static_cast<unsigned>(extent_[axis]);
  }

  T* values_;
  Extent extent_;
  Extent corner_;
  std::int64_t channels_;
  std::int64_t first_;
};

std::int64_t weight_offset(const Tensor& weights, int output, const Extent& tap, int input) {
  return (output * weights.voxels() + offset_of(tap, weights.extent)) * weights.channels + input;
}

/// A convolution by the method `Deep` along z, and `Wide` along y and x.
template <class Deep, class Wide>
class Tiled {
 public:
  explicit Tiled(const Convolution& op)
      : op_(op),
        grid_{divide_up(op.input.extent[0], Deep::outputs),
              divide_up(op.input.extent[1], Wide::outputs),
              divide_up(op.input.extent[2], Wide::outputs)},
        tiles_(op.input.batch * static_cast<int>(voxels(grid_))),
        // Equal products, so that the last is not left with a tile or two.
        per_product_(round_up(divide_up(tiles_, std::max(1, tiles_ / product_tiles)), 6)),
        chunk_(per_product_ *
               std::min(divide_up(omp_get_max_threads(), 2), divide_up(tiles_, per_product_))) {}

  /// The time, in multiplications. The two factors are fitted to measurements.
  [[nodiscard]] double cost() const {
    constexpr double tile_transform = 10;
    constexpr double filter_transform = 50;
    const double pairs = static_cast<double>(op_.input.channels) * op_.output.channels;
    const double channels = op_.input.channels + op_.output.channels;
    return points * (tiles_ * (pairs + tile_transform * channels) + filter_transform * pairs);
  }

  /// The data gradient is the same convolution with the filter `reversed` in space and channels.
  [[nodiscard]] Kernel convolve(bool reversed, bool accumulate) const {
    const Tensor source = reversed ? op_.output : op_.input;
    const Tensor target = reversed ? op_.input : op_.output;
    const int panels = target.channels / panel;
    WorkspaceLayout workspace;
    const Matrices filters(workspace, points, panels * source.channels, panel);
    const Matrices sources(workspace, points, chunk_, source.channels);
    const Matrices targets(workspace, points, chunk_, target.channels);
    return {workspace.bytes(), [=, *this](const Memory& memory) {
              spread_filters(reversed, memory, filters);
              for (int first = 0; first < tiles_; first += chunk_) {
                const int count = std::min(chunk_, tiles_ - first);
                spread<true>(source, memory, first, count, sources);
                parallel_vectors(points, [&]<class V>(std::int64_t point, V) {
                  for (int i = 0; i < panels; ++i) {
                    multiply<V>({sources.at(memory, point, 0, 0), sources.row_step},
                                {filters.at(memory, point, i * source.channels, 0), panel},
                                {targets.at(memory, point, 0, i * panel), targets.row_step}, count,
                                source.channels, false);
                  }
                });
                gather(targets, memory, first, count, target, accumulate);
              }
            }};
  }

  [[nodiscard]] Kernel weight_gradient() const {
    const int panels = op_.input.channels / panel;
    WorkspaceLayout workspace;
    const Matrices filters(workspace, points, panels * op_.output.channels, panel);
    const Matrices inputs(workspace, points, chunk_, op_.input.channels);
    const Matrices outputs(workspace, points, chunk_, op_.output.channels);
    return {workspace.bytes(), [=, *this](const Memory& memory) {
              for (int first = 0; first < tiles_; first += chunk_) {
                const int count = std::min(chunk_, tiles_ - first);
                spread<true>(op_.input, memory, first, count, inputs);
                spread<false>(op_.output, memory, first, count, outputs);
                parallel_vectors(points, [&]<class V>(std::int64_t point, V) {
                  // The same sums whatever the chunk, which depends on the number of threads.
                  for (int row = 0; row < count; row += per_product_) {
                    for (int i = 0; i < panels; ++i) {
                      multiply<V>({outputs.at(memory, point, row, 0), 1, outputs.row_step},
                                  {inputs.at(memory, point, row, i * panel), inputs.row_step},
                                  {filters.at(memory, point, i * op_.output.channels, 0), panel},
                                  op_.output.channels, std::min(per_product_, count - row),
                                  first + row > 0);
                    }
                  }
                });
              }
              add_filter_gradients(filters, memory);
            }};
  }

 private:
  static constexpr Extent point_grid{Deep::points, Wide::points, Wide::points};
  static constexpr int points = Deep::points * Wide::points * Wide::points;
  /// More would push the matrices out of the cache, and fewer would not repay reading the filters.
  static constexpr int product_tiles = Deep::taps == 1 ? 96 : 24;

  /// The tile to fetch while `tile` is transformed.
  [[nodiscard]] int ahead_of(int tile) const { return std::min(tile + 2, tiles_ - 1); }

  template <class T>
  [[nodiscard]] Window<T> window(const Tensor& tensor, const Memory& memory, int tile,
                                 const Extent& margin) const {
    const Extent at = position_of(tile % voxels(grid_), grid_);
    return {tensor, memory, static_cast<int>(tile / voxels(grid_)),
            Extent{at[0] * Deep::outputs - margin[0], at[1] * Wide::outputs - margin[1],
                   at[2] * Wide::outputs - margin[2]}};
  }

  template <class V>
  static auto reader(const float* first, std::int64_t step) {
    return [=](int z, int y, int x, int lane) {
      return load<V>(first + offset_of({z, y, x}, point_grid) * step + lane);
    };
  }

  static auto writer(float* first, std::int64_t step) {
    return [=](int z, int y, int x, int lane, const auto& value) {
      store(first + offset_of({z, y, x}, point_grid) * step + lane, value);
    };
  }

  /// Transforms `count` tiles of an input, with their margins, or of an output's gradient.
  template <bool is_input>
  void spread(const Tensor& tensor, const Memory& memory, int first, int count,
              const Matrices& to) const {
    with_activation_type(tensor.type, [&]<class T>(T) {
      parallel_vectors(count, [&]<class V>(std::int64_t row, V) {
        const Extent margin = is_input ? op_.padding : Extent{};
        const Window<T> from = window<T>(tensor, memory, first + row, margin);
        const Window<T> next = window<T>(tensor, memory, ahead_of(first + row), margin);
        for (int channel = 0; channel < tensor.channels; channel += panel) {
          const auto read = [&](int z, int y, int x, int lane) {
            if (lane == 0) next.prefetch(z, y, x, channel);
            return from.has(z, y, x) ? load<V>(from.at(z, y, x, channel + lane)) : V{};
          };
          const auto write = writer(to.at(memory, 0, row, channel), to.point_step);
          if constexpr (is_input) {
            transform_box<V, Deep::points, Wide::points>(Deep::spread_input, Wide::spread_input,
                                                         read, write);
          } else {
            transform_box<V, Deep::outputs, Wide::outputs>(Deep::spread_output, Wide::spread_output,
                                                           read, write);
          }
        }
      });
    });
  }

  void gather(const Matrices& from, const Memory& memory, int first, int count,
              const Tensor& tensor, bool accumulate) const {
    with_activation_type(tensor.type, [&]<class T>(T) {
      parallel_vectors(count, [&]<class V>(std::int64_t row, V) {
        const Window<T> to = window<T>(tensor, memory, first + row, {});
        const Window<T> next = window<T>(tensor, memory, ahead_of(first + row), {});
        for (int channel = 0; channel < tensor.channels; channel += panel) {
          transform_box<V, Deep::points, Wide::points>(
              Deep::gather_output, Wide::gather_output,
              reader<V>(from.at(memory, 0, row, channel), from.point_step),
              [&](int z, int y, int x, int lane, const V& value) {
                if (lane == 0) next.prefetch(z, y, x, channel);
                if (to.has(z, y, x)) store(to.at(z, y, x, channel + lane), value, accumulate);
              });
        }
      });
    });
  }

  /// The rows of the filters' matrices are [panel of targets][source channel].
  void spread_filters(bool reversed, const Memory& memory, const Matrices& to) const {
    const Tensor& weights = op_.weights;
    const float* values = memory.at<float>(weights);
    const int sources = reversed ? weights.batch : weights.channels;
    const std::int64_t output_step = weight_offset(weights, 1, {}, 0);
    parallel_vectors(weights.batch * weights.channels / panel, [&]<class V>(std::int64_t row, V) {
      const int source = row % sources;
      const int target = row / sources * panel;
      const auto read = [&](int z, int y, int x, int lane) {
        if (reversed) {
          const Extent tap{Deep::taps - 1 - z, Wide::taps - 1 - y, Wide::taps - 1 - x};
          return load<V>(values + weight_offset(weights, source, tap, target + lane));
        }
        const float* first = values + weight_offset(weights, target + lane, {z, y, x}, source);
        V vector{};
        VOXTRAIN_UNROLL
        for (int i = 0; i < lanes<V>; ++i) vector[i] = first[i * output_step];
        return vector;
      };
      transform_box<V, Deep::taps, Wide::taps>(Deep::spread_filter, Wide::spread_filter, read,
                                               writer(to.at(memory, 0, row, 0), to.point_step));
    });
  }

  /// The rows of their gradients' are [panel of inputs][output channel].
  void add_filter_gradients(const Matrices& from, const Memory& memory) const {
    const Tensor& weights = op_.weights;
    auto* values = memory.at<float>(weights);
    parallel_vectors(weights.batch * weights.channels / panel, [&]<class V>(std::int64_t row, V) {
      const int output = row % weights.batch;
      const int input = row / weights.batch * panel;
      transform_box<V, Deep::points, Wide::points>(
          Deep::gather_filter, Wide::gather_filter,
          reader<V>(from.at(memory, 0, row, 0), from.point_step),
          [&](int z, int y, int x, int lane, const V& value) {
            store(values + weight_offset(weights, output, {z, y, x}, input + lane), value, true);
          });
    });
  }

  Convolution op_;
  Extent grid_;
  int tiles_;
  int per_product_;
  int chunk_;
};

/// Calls `use(tiled)` with the quickest method.
template <class Use>
auto with_tiles(const Convolution& op, const Use& use) {
  if (op.weights.extent[0] == 1) return use(Tiled<Flat, Four>(op));
  const Tiled<Four, Four> large(op);
  const Tiled<Two, Two> small(op);
  return large.cost() < small.cost() ? use(large) : use(small);
}

}  // namespace

double speed_up(const Convolution& op) {
  const Extent& kernel = op.weights.extent;
  const bool possible = (kernel == Extent{3, 3, 3} || kernel == Extent{1, 3, 3}) &&
                        voxels(op.stride) == 1 && op.input.extent == op.output.extent &&
                        op.input.channels % panel == 0 && op.output.channels % panel == 0;
  if (!possible) return 0;
  return static_cast<double>(op.output.batch * op.output.voxels() * op.weights.elements()) /
         with_tiles(op, [](const auto& tiled) { return tiled.cost(); });
}

Kernel make_kernel(const ConvForward& op) {
  return with_tiles(op, [&](const auto& tiled) { return tiled.convolve(false, op.accumulate); });
}

Kernel make_kernel(const ConvDataGradient& op) {
  return with_tiles(op, [&](const auto& tiled) { return tiled.convolve(true, op.accumulate); });
}

Kernel make_kernel(const ConvWeightGradient& op) {
  return with_tiles(op, [](const auto& tiled) { return tiled.weight_gradient(); });
}

}  // namespace voxtrain::cpu::winograd
