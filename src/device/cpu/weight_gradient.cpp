// The filter is a matrix with a column for each tap of each input channel. A task takes a slab of
// the columns over a group of the output's voxels: a chunk of voxels at a time, it gathers what the
// columns see there, and multiplies the output's gradient by that.
#include "weight_gradient.hpp"

#include "panels.hpp"
#include "parallel.hpp"

namespace voxtrain::cpu {
namespace {

/// What two panels see of a chunk fills half of the first cache.
constexpr int chunk_voxels = 128;
constexpr int gathered_columns = 2 * panel;
constexpr int slab_columns = 16 * gathered_columns;

/// Where the taps of an output voxel begin in the input.
struct Corner {
  Extent at;
  std::int64_t element;
  bool is_inside;  ///< with all its taps
};

class DirectWeightGradient {
 public:
  explicit DirectWeightGradient(const Convolution& op)
      : op_(op),
        voxels_(op.output.batch * op.output.voxels()),
        columns_(static_cast<int>(op.weights.voxels()) * op.input.channels),
        slabs_(divide_up(columns_, slab_columns)),
        // A group's sums are a copy of the filter, which many voxels must repay.
        groups_(
            static_cast<int>(std::clamp<std::int64_t>(voxels_ / 1024, 1, divide_up(32, slabs_)))),
        pieces_(groups_ * slabs_),
        gradient_step_(odd_lines(op.output.channels)),
        sum_step_(odd_lines(columns_)),
        gradients_(workspace_.reserve<float>(pieces_.slots() * chunk_voxels * gradient_step_)),
        sums_(workspace_.reserve<float>(groups_ * op.output.channels * sum_step_)) {}

  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_.bytes(); }

  void operator()(const Memory& memory) const {
    with_activation_type(op_.input.type, [&]<class T>(T) {
      pieces_.run([&](int piece, int slot) {
        parallel_vectors(1, [&]<class V>(std::int64_t /*only*/, V) {
          sum_slab<T, V>(memory, piece / slabs_, piece % slabs_, slot);
        });
      });
    });
    parallel_for(op_.output.channels, [&](std::int64_t output) { add_groups(memory, output); });
  }

 private:
  [[nodiscard]] Matrix sums_of(const Memory& memory, int group) const {
    return {sums_.in(memory) + group * op_.output.channels * sum_step_, sum_step_};
  }

  [[nodiscard]] Corner corner_of(std::int64_t sample, Extent at) const {
    Extent last{};
    for (int axis = 0; axis < 3; ++axis) {
      at[axis] = at[axis] * op_.stride[axis] - op_.padding[axis];
      last[axis] = at[axis] + op_.weights.extent[axis] - 1;
    }
    const Extent& extent = op_.input.extent;
    return {at, (sample * voxels(extent) + offset_of(at, extent)) * op_.input.channels,
            contains(extent, at) && contains(extent, last)};
  }

  void find_corners(std::int64_t first, std::span<Corner> corners) const {
    const Extent& extent = op_.output.extent;
    std::int64_t sample = first / voxels(extent);
    Extent at = position_of(first % voxels(extent), extent);
    for (Corner& corner : corners) {
      corner = corner_of(sample, at);
      if (!advance(at, extent)) ++sample;
    }
  }

  /// Copies what `width` columns see from each corner, a `V` at a time. That must divide the
  /// channels, so that it has one tap.
  template <class T, class V>
  void gather(const T* input, std::span<const Corner> corners, int left, int width,
              const Matrix& seen) const {
    const int channels = op_.input.channels;
    const std::int64_t row_step = seen.row_step;
    for (int column = left; column < left + width; column += lanes<V>) {
      const bool exists = column < columns_;
      const Extent tap = position_of(column / channels, op_.weights.extent);
      const std::int64_t shift = offset_of(tap, op_.input.extent) * channels + column % channels;
      float* to = seen.at(0, column - left);
      for (const auto& [at, element, is_inside] : corners) {
        const bool sees =
            exists && (is_inside || contains(op_.input.extent,
                                             {at[0] + tap[0], at[1] + tap[1], at[2] + tap[2]}));
        if constexpr (lanes<V> > 1) {
          store(to, sees ? load<V>(input + (element + shift)) : V{});
        } else {
          *to = sees ? widen(input[element + shift]) : 0;
        }
        to += row_step;
      }
    }
  }

  template <class T, class V>
  void sum_slab(const Memory& memory, int group, int slab, int slot) const {
    const int outputs = op_.output.channels;
    const Matrix gradients{gradients_.in(memory) + slot * chunk_voxels * gradient_step_,
                           gradient_step_};
    const Matrix sums = sums_of(memory, group);
    const std::int64_t start = voxels_ * group / groups_;
    const std::int64_t end = voxels_ * (group + 1) / groups_;
    const int right = std::min(round_up(columns_, panel), (slab + 1) * slab_columns);
    std::array<Corner, chunk_voxels> all_corners;
    alignas(sizeof(V)) float seen_values[chunk_voxels][gathered_columns];
    const Matrix seen{seen_values[0], gathered_columns};

    for (std::int64_t first = start; first < end; first += chunk_voxels) {
      const auto count = static_cast<int>(std::min<std::int64_t>(chunk_voxels, end - first));
      const auto corners = std::span(all_corners).first(count);
      find_corners(first, corners);
      for (int i = 0; i < count; ++i) {
        const T* from = memory.at<T>(op_.output) + (first + i) * outputs;
        std::transform(from, from + outputs, gradients.at(i, 0),
                       [](T value) { return widen(value); });
      }
      for (int left = slab * slab_columns; left < right; left += gathered_columns) {
        const int width = std::min(gathered_columns, right - left);
        if (const T* input = memory.at<T>(op_.input); op_.input.channels % lanes<V> == 0) {
          gather<T, V>(input, corners, left, width, seen);
        } else if (op_.input.channels % lanes<Floats8> == 0) {
          gather<T, Floats8>(input, corners, left, width, seen);
        } else {
          gather<T, float>(input, corners, left, width, seen);
        }
        Product<true>{gradients, seen,         {sums.at(0, left), sum_step_}, outputs, width,
                      count,     first > start}
            .run<V>();
      }
    }
  }

  void add_groups(const Memory& memory, std::int64_t output) const {
    const Tensor& weights = op_.weights;
    const int channels = op_.input.channels;
    for (int group = 0; group < groups_; ++group) {
      const float* sums = sums_of(memory, group).at(output, 0);
      float* to = memory.at<float>(weights) + output * weights.voxels() * weights.pitch;
      for (int tap = 0; tap < weights.voxels(); ++tap, to += weights.pitch, sums += channels) {
        VOXTRAIN_INDEPENDENT
        for (int channel = 0; channel < channels; ++channel) to[channel] += sums[channel];
      }
    }
  }

  Convolution op_;
  std::int64_t voxels_;
  int columns_;
  int slabs_;
  int groups_;
  Pieces pieces_;
  std::int64_t gradient_step_;
  std::int64_t sum_step_;
  WorkspaceLayout workspace_;
  WorkspaceLayout::Part<float> gradients_;
  WorkspaceLayout::Part<float> sums_;
};

}  // namespace

Kernel direct_weight_gradient(const ConvWeightGradient& op) {
  const DirectWeightGradient gradient(op);
  return {gradient.workspace_bytes(), gradient};
}

}  // namespace voxtrain::cpu
