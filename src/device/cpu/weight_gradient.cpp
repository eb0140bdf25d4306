// The output's voxels are taken a chunk at a time. A task gathers what one tap sees of one panel of
// the input over the chunk, and multiplies the output's gradient by it.
#include "weight_gradient.hpp"

#include "panels.hpp"
#include "parallel.hpp"

namespace voxtrain::cpu {
namespace {

/// A panel of so many voxels fills half of the first cache.
constexpr int chunk_voxels = 256;

/// Where the taps of an output voxel begin in the input.
struct Corner {
  Extent at;
  std::int64_t element;
};

Corner corner_of(const Convolution& op, std::int64_t voxel) {
  Extent at = position_of(voxel % op.output.voxels(), op.output.extent);
  for (int axis = 0; axis < 3; ++axis) at[axis] = at[axis] * op.stride[axis] - op.padding[axis];
  const std::int64_t sample = voxel / op.output.voxels();
  return {at, (sample * op.input.voxels() + offset_of(at, op.input.extent)) * op.input.channels};
}

template <class T>
void add_chunk(const Convolution& op, const Memory& memory, std::int64_t first, int count,
               float* gradients, int row_step) {
  const int outputs = op.output.channels;
  std::array<Corner, chunk_voxels> corners;
  parallel_blocks(count, 32, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      corners[i] = corner_of(op, first + i);
      const T* from = memory.at<T>(op.output) + (first + i) * outputs;
      for (int j = 0; j < outputs; ++j) gradients[i * row_step + j] = widen(from[j]);
    }
  });

  const std::int64_t filter_floats = op.weights.voxels() * op.input.channels;
  parallel_vectors(filter_floats / panel, [&]<class V>(std::int64_t task, V) {
    const Extent extent = op.input.extent;
    const Extent tap = position_of(task * panel / op.input.channels, op.weights.extent);
    const T* input = memory.at<T>(op.input);
    const std::int64_t shift =
        offset_of(tap, extent) * op.input.channels + task * panel % op.input.channels;
    alignas(sizeof(V)) float seen[chunk_voxels][panel];
    for (int i = 0; i < count; ++i) {
      const auto& [at, element] = corners[i];
      const bool inside = contains(extent, {at[0] + tap[0], at[1] + tap[1], at[2] + tap[2]});
      for (int lane = 0; lane < panel; lane += lanes<V>)
        store(&seen[i][lane], inside ? load<V>(input + (element + shift + lane)) : V{});
    }
    multiply<V>({gradients, 1, row_step}, {seen[0], panel},
                {memory.at<float>(op.weights) + task * panel, filter_floats}, outputs, count, true);
  });
}

}  // namespace

Kernel direct_weight_gradient(const ConvWeightGradient& op) {
  const int row_step = odd_lines(op.output.channels);
  WorkspaceLayout workspace;
  const auto gradients = workspace.reserve<float>(chunk_voxels * row_step);
  return {workspace.bytes(), [=](const Memory& memory) {
            const std::int64_t total = op.output.batch * op.output.voxels();
            with_activation_type(op.input.type, [&]<class T>(T) {
              for (std::int64_t first = 0; first < total; first += chunk_voxels) {
                add_chunk<T>(op, memory, first, std::min<std::int64_t>(chunk_voxels, total - first),
                             gradients.in(memory), row_step);
              }
            });
          }};
}

}  // namespace voxtrain::cpu
