// Vectors run across the channels. A strip of eight voxels along x stays in registers while the
// taps go by: its sums, or for the weights' gradient the output's gradient.
#include "depthwise.hpp"

#include "panels.hpp"
#include "parallel.hpp"
#include "voxtrain/graph/grid_maths.hpp"

namespace voxtrain::cpu {
namespace {

constexpr int strip_width = 8;

template <class V>
using RowSums = std::array<V, strip_width>;

/// One tap, as the first voxel of a row has it.
struct FilterTap {
  std::int64_t element;  ///< of the voxel that it meets, which may lie beyond the row's ends
  int x;                 ///< likewise
  int weights;           ///< where its own begin, in a filter laid out [tap][channel]
};

/// Some voxels of a row, at equal steps, that all have the same taps.
struct StripPlace {
  std::int64_t element;
  int first;  ///< among such voxels
  int count;
};

/// Walks one grid of a convolution, and reads the other.
class StripWalk {
 public:
  StripWalk(const Convolution& op, bool backward)
      : own(backward ? op.input : op.output),
        other(backward ? op.output : op.input),
        map_(op, backward),
        phases_(backward ? op.stride[2] : 1),
        other_step_(backward ? 1 : op.stride[2]) {}

  [[nodiscard]] std::int64_t rows() const { return own.batch * own.voxels() / own.extent[2]; }
  [[nodiscard]] int own_step() const { return phases_ * own.channels; }

  /// Calls `body(place, terms)` for each strip of the rows [first, last).
  template <class Body>
  void for_each_strip(std::int64_t first, std::int64_t last, const Body& body) const {
    const int width = own.extent[2];
    std::vector<FilterTap> terms(voxels(map_.kernel));
    for (std::int64_t voxel = first * width; voxel < last * width; voxel += width) {
      for (int phase = 0; phase < std::min(phases_, width); ++phase) {
        const std::span<const FilterTap> met = find_terms(voxel + phase, terms);
        const int count = divide_up(width - phase, phases_);
        for (int i = 0; i < count; i += strip_width)
          body(StripPlace{(voxel + phase + i * phases_) * own.channels, i,
                          std::min(strip_width, count - i)},
               met);
      }
    }
  }

  /// Calls `use(i, vector)` for the voxels of a strip whose tap lies inside the other grid.
  template <class V, class T, class Use>
  void read(const T* values, const StripPlace& place, const FilterTap& term, const Use& use) const {
    const int x = term.x + place.first * other_step_;
    const std::int64_t step = other_step_ * own.channels;
    const std::int64_t element = term.element + place.first * step;
    const int width = other.extent[2];
    if (x >= 0 && x + (strip_width - 1) * other_step_ < width) {
      VOXTRAIN_UNROLL
      for (int i = 0; i < strip_width; ++i) use(i, load<V>(values + element + i * step));
      return;
    }
    VOXTRAIN_UNROLL
    for (int i = 0; i < strip_width; ++i) {
      if (const int at = x + i * other_step_; at >= 0 && at < width)
        use(i, load<V>(values + (element + i * step)));
    }
  }

  Tensor own;
  Tensor other;

 private:
  std::span<const FilterTap> find_terms(std::int64_t voxel, std::span<FilterTap> terms) const {
    const Extent at = position_of(voxel % own.voxels(), own.extent);
    const std::int64_t sample_start = voxel / own.voxels() * other.voxels();
    std::size_t count = 0;
    int weights = 0;
    for_each_position(map_.kernel, [&](const Extent& tap) {
      const Extent met = map_.met(at, tap);
      if (met[2] != TapMap::none && contains(other.extent, {met[0], met[1], 0}))
        terms[count++] = {(sample_start + offset_of(met, other.extent)) * own.channels, met[2],
                          weights};
      weights += own.channels;
    });
    return terms.first(count);
  }

  TapMap map_;
  int phases_;
  int other_step_;
};

template <class T, class V>
void convolve_rows(const StripWalk& walk, const Memory& memory, const float* filter,
                   bool accumulate, std::int64_t first, std::int64_t last) {
  const T* source = memory.at<T>(walk.other);
  T* target = memory.at<T>(walk.own);
  walk.for_each_strip(first, last, [&](const StripPlace& place, std::span<const FilterTap> terms) {
    for (int channel = 0; channel < walk.own.channels; channel += lanes<V>) {
      RowSums<V> sums{};
      for (const FilterTap& term : terms) {
        const V weights = load<V>(filter + term.weights + channel);
        walk.read<V>(source + channel, place, term,
                     [&](int i, const V& values) { sums[i] += weights * values; });
      }
      VOXTRAIN_UNROLL
      for (int i = 0; i < strip_width; ++i) {
        if (i < place.count)
          store(target + place.element + i * walk.own_step() + channel, sums[i], accumulate);
      }
    }
  });
}

template <class T, class V>
void correlate_rows(const StripWalk& walk, const Memory& memory, float* sums, std::int64_t first,
                    std::int64_t last) {
  const T* input = memory.at<T>(walk.other);
  const T* output = memory.at<T>(walk.own);
  walk.for_each_strip(first, last, [&](const StripPlace& place, std::span<const FilterTap> terms) {
    for (int channel = 0; channel < walk.own.channels; channel += lanes<V>) {
      RowSums<V> gradient{};
      VOXTRAIN_UNROLL
      for (int i = 0; i < strip_width; ++i) {
        if (i < place.count)
          gradient[i] = load<V>(output + place.element + i * walk.own_step() + channel);
      }
      for (const FilterTap& term : terms) {
        std::array<V, 2> halves{};
        walk.read<V>(input + channel, place, term,
                     [&](int i, const V& values) { halves[i % 2] += gradient[i] * values; });
        store(sums + term.weights + channel, halves[0] + halves[1], true);
      }
    }
  });
}

Kernel convolving_kernel(const Convolution& op, bool backward, bool accumulate) {
  const StripWalk walk(op, backward);
  const std::int64_t block =
      divide_up(block_elements, std::int64_t{walk.own.extent[2]} * op.groups);
  WorkspaceLayout workspace;
  const auto laid_out = workspace.reserve<float>(op.weights.elements());
  return {workspace.bytes(), [=, taps = op.weights.voxels()](const Memory& memory) {
            float* filter = laid_out.in(memory);
            for (std::int64_t tap = 0; tap < taps; ++tap) {
              for (int channel = 0; channel < op.groups; ++channel)
                filter[tap * op.groups + channel] =
                    memory.at<float>(op.weights)[channel * taps + tap];
            }
            with_activation_type(op.input.type, [&]<class T>(T) {
              parallel_vectors(divide_up(walk.rows(), block), [&]<class V>(std::int64_t task, V) {
                convolve_rows<T, V>(walk, memory, filter, accumulate, task * block,
                                    std::min((task + 1) * block, walk.rows()));
              });
            });
          }};
}

}  // namespace

Kernel depthwise_kernel(const ConvForward& op) {
  return convolving_kernel(op, false, op.accumulate);
}
Kernel depthwise_kernel(const ConvDataGradient& op) {
  return convolving_kernel(op, true, op.accumulate);
}

Kernel depthwise_kernel(const ConvWeightGradient& op) {
  const StripWalk walk(op, false);
  // Their number follows from the shapes alone, since the sums' order does from it.
  const std::int64_t pieces = std::clamp<std::int64_t>(walk.rows() / 32, 1, 64);
  const std::int64_t size = op.weights.elements();
  WorkspaceLayout workspace;
  const auto copies = workspace.reserve<float>(pieces * size);
  return {
      workspace.bytes(), [=, taps = op.weights.voxels()](const Memory& memory) {
        float* sums = copies.in(memory);
        with_activation_type(op.input.type, [&]<class T>(T) {
          parallel_vectors(pieces, [&]<class V>(std::int64_t piece, V) {
            std::fill_n(sums + piece * size, size, 0.0F);
            correlate_rows<T, V>(walk, memory, sums + piece * size, walk.rows() * piece / pieces,
                                 walk.rows() * (piece + 1) / pieces);
          });
        });
        for (std::int64_t piece = 1; piece < pieces; ++piece)
          std::transform(sums, sums + size, sums + piece * size, sums, std::plus{});
        for (std::int64_t tap = 0; tap < taps; ++tap) {
          for (int channel = 0; channel < op.groups; ++channel)
            memory.at<float>(op.weights)[channel * taps + tap] += sums[tap * op.groups + channel];
        }
      }};
}

}  // namespace voxtrain::cpu
