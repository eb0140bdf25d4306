// Pooling, upsampling and padding. A task fills whole rows along x, so none meets another's.
#include <limits>
#include <utility>

#include "kernels.hpp"
#include "parallel.hpp"
#include "voxtrain/graph/grid_maths.hpp"

namespace voxtrain::cpu {
namespace {

template <class T>
T* voxel_at(const Memory& memory, const Tensor& tensor, std::int64_t sample, const Extent& at) {
  return memory.at<T>(tensor) +
         (sample * tensor.voxels() + offset_of(at, tensor.extent)) * tensor.channels;
}

/// Calls `body(sample, the row's first voxel, scratch)`.
template <class Body>
void for_each_row(const Tensor& filled, std::size_t scratch_floats, const Body& body) {
  const int width = filled.extent[2];
  parallel_blocks(filled.batch * filled.voxels() / width,
                  divide_up(block_elements, std::int64_t{width} * filled.channels),
                  [&](std::int64_t first, std::int64_t last) {
                    std::vector<float> scratch(scratch_floats);
                    for (std::int64_t voxel = first * width; voxel < last * width; voxel += width)
                      body(voxel / filled.voxels(),
                           position_of(voxel % filled.voxels(), filled.extent), scratch.data());
                  });
}

template <class T>
void add_weighted(float* sums, float weight, const T* values, int count) {
  VOXTRAIN_INDEPENDENT
  for (int i = 0; i < count; ++i) sums[i] += weight * widen(values[i]);
}

/// Blends the rows that a row meets, and then the voxels along that blend.
template <class T>
Kernel regridding_kernel(const GridMap& map, const Tensor& from, const Tensor& to) {
  struct Term {
    int own;
    int other;
    float weight;
  };
  const int channels = to.channels;
  std::vector<Term> along_x;
  for (int x = 0; x < to.extent[2]; ++x) {
    for (auto [other, end] = map.met(2, x); other < end; ++other)
      along_x.push_back({x * channels, other * channels, map.weight(2, x, other)});
  }
  const int blended = from.extent[2] * channels;
  const int filled = to.extent[2] * channels;
  return {.run = [=](const Memory& memory) {
    for_each_row(to, blended + filled, [&](std::int64_t sample, const Extent& row, float* blend) {
      std::fill_n(blend, blended + filled, 0.0F);
      for (auto [z, slices] = map.met(0, row[0]); z < slices; ++z) {
        for (auto [y, rows] = map.met(1, row[1]); y < rows; ++y)
          add_weighted(blend, map.weight(0, row[0], z) * map.weight(1, row[1], y),
                       voxel_at<T>(memory, from, sample, {z, y, 0}), blended);
      }
      float* sums = blend + blended;
      for (const Term& term : along_x)
        add_weighted(sums + term.own, term.weight, blend + term.other, channels);
      std::transform(sums, sums + filled, voxel_at<T>(memory, to, sample, row),
                     [](float sum) { return narrow<T>(sum); });
    });
  }};
}

template <class T>
void find_largest(const MaxPooling& op, const Memory& memory) {
  const GridMap map(op, false);
  const int channels = op.output.channels;
  for_each_row(op.output, channels, [&](std::int64_t sample, Extent at, float* best) {
    for (; at[2] < op.output.extent[2]; ++at[2]) {
      auto* winners = voxel_at<float>(memory, op.winners, sample, at);
      bool is_first = true;
      map.for_each_met(at, [&](const Extent& source) {
        const T* values = voxel_at<T>(memory, op.input, sample, source);
        const float tap = map.tap(at, source);
        if (std::exchange(is_first, false)) {
          std::fill_n(best, channels, -std::numeric_limits<float>::infinity());
          std::fill_n(winners, channels, tap);
        }
        VOXTRAIN_INDEPENDENT
        for (int i = 0; i < channels; ++i) {
          const bool wins = beats(widen(values[i]), best[i]);
          winners[i] = wins ? tap : winners[i];
          best[i] = wins ? widen(values[i]) : best[i];
        }
      });
      std::transform(best, best + channels, voxel_at<T>(memory, op.output, sample, at),
                     [](float value) { return narrow<T>(value); });
    }
  });
}

template <class T>
void return_to_winners(const MaxPooling& op, const Memory& memory) {
  const GridMap map(op, true);
  const int channels = op.input.channels;
  for_each_row(op.input, channels, [&](std::int64_t sample, Extent at, float* sums) {
    for (; at[2] < op.input.extent[2]; ++at[2]) {
      std::fill_n(sums, channels, 0.0F);
      map.for_each_met(at, [&](const Extent& window) {
        const T* gradient = voxel_at<T>(memory, op.output, sample, window);
        const auto* winners = voxel_at<float>(memory, op.winners, sample, window);
        const float tap = map.tap(window, at);
        VOXTRAIN_INDEPENDENT
        for (int i = 0; i < channels; ++i) {
          const float incoming = widen(gradient[i]);
          sums[i] += winners[i] == tap ? incoming : 0;
        }
      });
      std::transform(sums, sums + channels, voxel_at<T>(memory, op.input, sample, at),
                     [](float sum) { return narrow<T>(sum); });
    }
  });
}

Kernel regridding_kernel(const GridMap& map, const Tensor& from, const Tensor& to) {
  return with_activation_type(to.type,
                              [&]<class T>(T) { return regridding_kernel<T>(map, from, to); });
}

}  // namespace

Kernel make_kernel(const Regrid& op) {
  return regridding_kernel({op, false, op.rule}, op.input, op.output);
}

Kernel make_kernel(const RegridGradient& op) {
  return regridding_kernel({op, true, op.rule}, op.output, op.input);
}

Kernel make_kernel(const MaxPool& op) {
  const auto run = op.input.type == DType::bf16 ? find_largest<Bf16> : find_largest<float>;
  return {.run = [=](const Memory& memory) { run(op, memory); }};
}

Kernel make_kernel(const MaxPoolGradient& op) {
  const auto run =
      op.input.type == DType::bf16 ? return_to_winners<Bf16> : return_to_winners<float>;
  return {.run = [=](const Memory& memory) { run(op, memory); }};
}

}  // namespace voxtrain::cpu
