// A tensor is cut into tiles, and tiles are transformed into one matrix for each point: a row per
// tile, a column per channel. So are filters. A convolution is then a product at each point.
#pragma once

#include "kernels.hpp"
#include "parallel.hpp"
#include "winograd_maths.hpp"

namespace voxtrain::cpu::winograd {

/// Of tiles, or of channels.
struct Range {
  int first;
  int count;
};

/// A matrix for each point.
struct Matrices {
  /// Each row is in one piece.
  static Matrices by_rows(int points, int rows, int columns) {
    return {{nullptr, columns}, odd_lines(rows * columns), points};
  }
  /// Each panel is in one piece.
  static Matrices by_panels(int points, int rows, int columns) {
    return {{nullptr, panel, rows * panel}, odd_lines(rows * columns), points};
  }

  [[nodiscard]] std::int64_t floats() const { return points * point_step; }

  /// The one at `index` of an array of such, in `values`.
  [[nodiscard]] Matrices in(float* values, int index = 0) const {
    return {{values + index * floats(), first.row_step, first.panel_step}, point_step, points};
  }

  [[nodiscard]] Matrix of(std::int64_t point) const {
    return {first.values + point * point_step, first.row_step, first.panel_step};
  }

  Matrix first;
  std::int64_t point_step;
  int points;
};

/// The voxel that is read past a tensor's edge, and the one that is written there.
template <class T>
alignas(64) inline std::array<T, max_channels> zeros{};
template <class T>
alignas(64) inline thread_local std::array<T, max_channels> unwanted{};

/// Where each voxel of a box lies in a tensor; a voxel past the edge lies at `outside`.
template <class T, int depth, int side>
class Window {
 public:
  Window(T* sample, const Tensor& tensor, const Extent& corner, T* outside) {
    const auto is_inside = [&](int axis, int i) {
      return static_cast<unsigned>(corner[axis] + i) < static_cast<unsigned>(tensor.extent[axis]);
    };
    for (int z = 0; z < depth; ++z) {
      for (int y = 0; y < side; ++y) {
        const bool has_row = is_inside(0, z) && is_inside(1, y);
        const std::int64_t row =
            offset_of({corner[0] + z, corner[1] + y, corner[2]}, tensor.extent);
        VOXTRAIN_UNROLL
        for (int x = 0; x < side; ++x)
          voxels_[z][y][x] =
              has_row && is_inside(2, x) ? sample + (row + x) * tensor.channels : outside;
      }
    }
  }

  [[nodiscard]] T* at(int z, int y, int x) const { return voxels_[z][y][x]; }

 private:
  T* voxels_[depth][side][side];
};

/// The transforms of a convolution by the method `Deep` along z, and `Wide` along y and x.
template <class Deep, class Wide>
class Tiles {
 public:
  static constexpr int points = Deep::points * Wide::points * Wide::points;

  explicit Tiles(const Convolution& op)
      : op_(op),
        grid_{divide_up(op.output.extent[0], Deep::outputs),
              divide_up(op.output.extent[1], Wide::outputs),
              divide_up(op.output.extent[2], Wide::outputs)} {}

  [[nodiscard]] int count() const { return op_.input.batch * static_cast<int>(voxels(grid_)); }

  /// Transforms tiles of an input, with their margins, or of an output's gradient. The channels of
  /// the two `tensors` follow each other.
  template <bool is_input>
  void spread(const std::array<Tensor, 2>& tensors, const Memory& memory, Range tiles,
              const Matrices& to) const {
    constexpr int depth = is_input ? Deep::points : Deep::outputs;
    constexpr int side = is_input ? Wide::points : Wide::outputs;
    with_activation_type(op_.input.type, [&]<class T>(T) {
      parallel_vectors(tiles.count, [&]<class V>(std::int64_t row, V) {
        for (int column = 0; const Tensor& tensor : tensors) {
          if (!tensor.exists()) continue;
          const auto from =
              window<is_input, T, depth, side>(tensor, memory, tiles.first + row, zeros<T>.data());
          const std::int64_t ahead = prefetch_distance<is_input>(tensor);
          for (int channel = 0; channel < tensor.channels; channel += panel, column += panel) {
            const auto read = [&](int z, int y, int x, int lane) {
              const T* value = from.at(z, y, x) + channel + lane;
              if (lane == 0) prefetch(value, ahead);
              return load<V>(value);
            };
            const auto write = writer(to.first.at(row, column), to.point_step);
            if constexpr (is_input) {
              transform_box<V, depth, side>(Deep::spread_input, Wide::spread_input, read, write);
            } else {
              transform_box<V, depth, side>(Deep::spread_output, Wide::spread_output, read, write);
            }
          }
        }
      });
    });
  }

  /// Takes the columns of `from` back to some `channels` of the two `tensors`.
  void gather(const Matrices& from, const std::array<Tensor, 2>& tensors, const Memory& memory,
              Range tiles, Range channels, bool accumulate) const {
    with_activation_type(op_.input.type, [&]<class T>(T) {
      parallel_vectors(tiles.count, [&]<class V>(std::int64_t row, V) {
        for (int start = 0; const Tensor& tensor : tensors) {
          const int first = std::max(channels.first - start, 0);
          const int end = std::min(channels.first + channels.count - start, tensor.channels);
          if (tensor.exists() && first < end) {
            const auto to = window<false, T, Deep::outputs, Wide::outputs>(
                tensor, memory, tiles.first + row, unwanted<T>.data());
            const std::int64_t ahead = prefetch_distance<false>(tensor);
            for (int channel = first; channel < end; channel += panel) {
              transform_box<V, Deep::points, Wide::points>(
                  Deep::gather_output, Wide::gather_output,
                  reader<V>(from.first.at(row, start + channel - channels.first), from.point_step),
                  [&](int z, int y, int x, int lane, const V& value) {
                    T* place = to.at(z, y, x) + channel + lane;
                    if (lane == 0) prefetch(place, ahead);
                    store(place, value, accumulate);
                  });
            }
          }
          start += tensor.channels;
        }
      });
    });
  }

  /// A row for each source channel, and a column for each of `targets`. The data gradient is the
  /// same convolution with the filter `reversed` in space and channels.
  void spread_filters(const Memory& memory, bool reversed, Range targets,
                      const Matrices& to) const {
    const Tensor& weights = op_.weights;
    const float* values = memory.at<float>(weights);
    const int sources = reversed ? weights.batch : weights.channels;
    const std::int64_t output_step = weight_offset(1, {}, 0);
    parallel_vectors(sources * targets.count / panel, [&]<class V>(std::int64_t task, V) {
      const int source = task % sources;
      const int column = task / sources * panel;
      const int target = targets.first + column;
      const auto read = [&](int z, int y, int x, int lane) {
        if (reversed) {
          const Extent tap{Deep::taps - 1 - z, Wide::taps - 1 - y, Wide::taps - 1 - x};
          return load<V>(values + weight_offset(source, tap, target + lane));
        }
        const float* first = values + weight_offset(target + lane, {z, y, x}, source);
        V vector{};
        VOXTRAIN_UNROLL
        for (int i = 0; i < lanes<V>; ++i) vector[i] = first[i * output_step];
        return vector;
      };
      transform_box<V, Deep::taps, Wide::taps>(Deep::spread_filter, Wide::spread_filter, read,
                                               writer(to.first.at(source, column), to.point_step));
    });
  }

  /// Adds up `copies` of `from`, whose rows are the output channels and whose columns are `inputs`.
  void add_filter_gradients(const Matrices& from, int copies, const Memory& memory,
                            Range inputs) const {
    const int outputs = op_.weights.batch;
    auto* values = memory.at<float>(op_.weights);
    parallel_vectors(outputs * inputs.count / panel, [&]<class V>(std::int64_t task, V) {
      const int output = task % outputs;
      const int column = task / outputs * panel;
      for (int copy = 0; copy < copies; ++copy) {
        transform_box<V, Deep::points, Wide::points>(
            Deep::gather_filter, Wide::gather_filter,
            reader<V>(from.first.at(output, column) + copy * from.floats(), from.point_step),
            [&](int z, int y, int x, int lane, const V& value) {
              store(values + weight_offset(output, {z, y, x}, inputs.first + column + lane), value,
                    true);
            });
      }
    });
  }

 private:
  static constexpr Extent point_grid{Deep::points, Wide::points, Wide::points};

  template <bool is_input, class T, int depth, int side>
  [[nodiscard]] Window<T, depth, side> window(const Tensor& tensor, const Memory& memory, int tile,
                                              T* outside) const {
    const auto in_sample = static_cast<int>(voxels(grid_));
    Extent corner = position_of(tile % in_sample, grid_);
    for (int axis = 0; axis < 3; ++axis) {
      corner[axis] *= axis == 0 ? Deep::outputs : Wide::outputs;
      if (is_input) corner[axis] = corner[axis] * op_.stride[axis] - op_.padding[axis];
    }
    return {memory.at<T>(tensor) + tile / in_sample * tensor.voxels() * tensor.channels, tensor,
            corner, outside};
  }

  /// To the same place two tiles on: the processor sees no pattern in so many short rows.
  template <bool is_input>
  static std::int64_t prefetch_distance(const Tensor& tensor) {
    return 2 * Wide::outputs * (is_input ? Wide::stride : 1) * tensor.channels *
           size_of(tensor.type);
  }

  /// Asking for what lies outside the tensor is harmless, and cheaper than a test.
  static void prefetch(const void* place, std::int64_t bytes_on) {
    constexpr int to_second_cache = 2;
    __builtin_prefetch(static_cast<const char*>(place) + bytes_on, 0, to_second_cache);
  }

  [[nodiscard]] std::int64_t weight_offset(int output, const Extent& tap, int input) const {
    constexpr Extent taps{Deep::taps, Wide::taps, Wide::taps};
    return (output * voxels(taps) + offset_of(tap, taps)) * op_.weights.channels + input;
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

  Convolution op_;
  Extent grid_;
};

}  // namespace voxtrain::cpu::winograd
