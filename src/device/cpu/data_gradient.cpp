// The input is cut into cells as large as the stride, and each tap falls on one place in them. A
// task takes a chunk of cells: a product for each tap adds to the sums of its place.
#include "data_gradient.hpp"

#include <bitset>

#include "panels.hpp"
#include "parallel.hpp"

namespace voxtrain::cpu {
namespace {

constexpr int most_cells = 48;

struct Tap {
  Extent reach;  ///< from a cell to the output voxel whose tap this is
  std::int64_t place;
  std::int64_t index;

  auto operator<=>(const Tap&) const = default;
};

/// Those of one reach are together.
std::vector<Tap> taps_of(const Convolution& op) {
  std::vector<Tap> taps;
  for_each_position(op.weights.extent, [&](const Extent& tap) {
    Extent reach{};
    Extent place{};
    for (int axis = 0; axis < 3; ++axis) {
      const int stride = op.stride[axis];
      const int shift = tap[axis] - op.padding[axis];
      place[axis] = (shift % stride + stride) % stride;
      reach[axis] = (place[axis] - shift) / stride;
    }
    taps.push_back({reach, offset_of(place, op.stride), std::ssize(taps)});
  });
  std::ranges::sort(taps);
  return taps;
}

struct Cell {
  std::int64_t sample;
  Extent at;
};

class DirectDataGradient {
 public:
  explicit DirectDataGradient(const ConvDataGradient& op)
      : op_(op),
        inputs_(op.input.channels),
        outputs_(op.output.channels),
        grid_{divide_up(op.input.extent[0], op.stride[0]),
              divide_up(op.input.extent[1], op.stride[1]),
              divide_up(op.input.extent[2], op.stride[2])},
        cells_(op.input.batch * voxels(grid_)),
        chunk_(cells_ < 32 * most_cells ? most_cells / 2 : most_cells),
        pieces_(static_cast<int>(divide_up(cells_, chunk_))),
        taps_(taps_of(op)),
        filters_(workspace_.reserve<float>(op.weights.voxels() * outputs_ * inputs_)),
        scratch_(workspace_.reserve<float>(pieces_.slots() * scratch_floats())) {}

  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_.bytes(); }

  void operator()(const Memory& memory) const {
    parallel_for(op_.weights.voxels(), [&](std::int64_t tap) { lay_out(memory, tap); });
    with_activation_type(op_.input.type, [&]<class T>(T) {
      pieces_.run([&](int piece, int slot) {
        parallel_vectors(1, [&]<class V>(std::int64_t /*only*/, V) {
          write_chunk<T, V>(memory, std::int64_t{piece} * chunk_, slot);
        });
      });
    });
  }

 private:
  /// For each cell, the output's gradient that a tap sees, and the input's at each place.
  [[nodiscard]] std::int64_t scratch_floats() const {
    return chunk_ * (outputs_ + voxels(op_.stride) * inputs_);
  }

  [[nodiscard]] Matrix filter_of(const Memory& memory, std::int64_t tap) const {
    return {filters_.in(memory) + tap * outputs_ * inputs_, panel, outputs_ * panel};
  }

  void lay_out(const Memory& memory, std::int64_t tap) const {
    const Tensor& weights = op_.weights;
    for (int output = 0; output < outputs_; ++output) {
      const float* from =
          memory.at<float>(weights) + (output * weights.voxels() + tap) * weights.pitch;
      for (int input = 0; input < inputs_; input += panel)
        std::memcpy(filter_of(memory, tap).at(output, input), from + input, panel * sizeof(float));
    }
  }

  /// The voxel of `tensor` at `cell` × `scale` + `shift`, or null.
  template <class T>
  static T* voxel_of(const Memory& memory, const Tensor& tensor, const Cell& cell,
                     const Extent& scale, Extent shift) {
    for (int axis = 0; axis < 3; ++axis) shift[axis] += cell.at[axis] * scale[axis];
    if (!contains(tensor.extent, shift)) return nullptr;
    return memory.at<T>(tensor) +
           (cell.sample * tensor.voxels() + offset_of(shift, tensor.extent)) * tensor.channels;
  }

  template <class T, class V>
  void write_chunk(const Memory& memory, std::int64_t first, int slot) const {
    const auto count = static_cast<int>(std::min<std::int64_t>(chunk_, cells_ - first));
    std::array<Cell, most_cells> cells;
    Cell next{first / voxels(grid_), position_of(first % voxels(grid_), grid_)};
    for (Cell& cell : cells) {
      cell = next;
      if (!advance(next.at, grid_)) ++next.sample;
    }
    const Matrix seen{scratch_.in(memory) + slot * scratch_floats(), outputs_};
    const auto sums_of = [&](std::int64_t place) {
      return Matrix{seen.at(chunk_, 0) + place * chunk_ * inputs_, inputs_};
    };

    std::bitset<most_places> places_met;
    for (const Tap* last = nullptr; const Tap& tap : taps_) {
      for (int i = 0; i < count && (last == nullptr || last->reach != tap.reach); ++i) {
        const T* from = voxel_of<T>(memory, op_.output, cells[i], {1, 1, 1}, tap.reach);
        float* to = seen.at(i, 0);
        for (int output = 0; output < outputs_; output += lanes<V>)
          store(to + output, from != nullptr ? load<V>(from + output) : V{});
      }
      Product<false>{seen,     filter_of(memory, tap.index), sums_of(tap.place), count, inputs_,
                     outputs_, places_met[tap.place]}
          .run<V>();
      places_met[tap.place] = true;
      last = &tap;
    }
    for_each_position(op_.stride, [&](const Extent& at) {
      const std::int64_t place = offset_of(at, op_.stride);
      const bool is_met = places_met[place];
      for (int i = 0; i < count; ++i) {
        T* to = voxel_of<T>(memory, op_.input, cells[i], op_.stride, at);
        const float* from = sums_of(place).at(i, 0);
        for (int input = 0; to != nullptr && input < inputs_; input += lanes<V>)
          store(to + input, is_met ? load<V>(from + input) : V{}, op_.accumulate);
      }
    });
  }

  ConvDataGradient op_;
  int inputs_;
  int outputs_;
  Extent grid_;
  std::int64_t cells_;
  int chunk_;
  Pieces pieces_;
  std::vector<Tap> taps_;
  WorkspaceLayout workspace_;
  WorkspaceLayout::Part<float> filters_;
  WorkspaceLayout::Part<float> scratch_;
};

}  // namespace

Kernel direct_data_gradient(const ConvDataGradient& op) {
  const DirectDataGradient gradient(op);
  return {gradient.workspace_bytes(), gradient};
}

}  // namespace voxtrain::cpu
