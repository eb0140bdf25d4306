#include "voxtrain/store/chunks.hpp"

#include "voxtrain/base/floats.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain {
namespace {

/// Calls `visit(offset in the volume, offset in the chunk, length)` for each row of a chunk.
template <class Visit>
void for_each_row(const ChunkGrid& grid, std::int64_t index, std::int64_t channels,
                  const Visit& visit) {
  const Box box = grid.box(index);
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    for_each_position({box.extent[0], box.extent[1], 1}, [&](const Extent& row) {
      const Extent at{box.start[0] + row[0], box.start[1] + row[1], box.start[2]};
      visit(channel * voxels(grid.extent()) + offset_of(at, grid.extent()),
            channel * voxels(grid.chunk()) + offset_of(row, grid.chunk()), box.extent[2]);
    });
  }
}

}  // namespace

ChunkGrid::ChunkGrid(const Extent& extent) : extent_(extent) {
  for (int axis = 0; axis < 3; ++axis) {
    chunk_[axis] = divide_up(extent[axis], std::max(1, (extent[axis] + 16) / 32));
    counts_[axis] = divide_up(extent[axis], chunk_[axis]);
  }
}

Box ChunkGrid::box(std::int64_t index) const {
  Box box{.start = position_of(index, counts_)};
  for (int axis = 0; axis < 3; ++axis) {
    box.start[axis] *= chunk_[axis];
    box.extent[axis] = std::min(chunk_[axis], extent_[axis] - box.start[axis]);
  }
  return box;
}

template <class Voxel>
Bytes encode_chunk(Deflater& deflater, const ChunkGrid& grid, std::int64_t index,
                   std::span<const Voxel> volume) {
  const std::int64_t channels = std::ssize(volume) / voxels(grid.extent());
  const std::int64_t count = channels * voxels(grid.chunk());
  Bytes shuffled(count * sizeof(Voxel));
  for_each_row(grid, index, channels,
               [&](std::int64_t in_volume, std::int64_t in_chunk, std::size_t length) {
                 const auto* from = reinterpret_cast<const std::byte*>(&volume[in_volume]);
                 std::byte* to = &shuffled[in_chunk];
                 for (std::size_t x = 0; x < length; ++x) {
                   for (std::size_t byte = 0; byte < sizeof(Voxel); ++byte)
                     to[byte * count + x] = from[x * sizeof(Voxel) + byte];
                 }
               });
  return deflater.zlib(shuffled);
}

template <class Voxel>
bool decode_chunk(Inflater& inflater, const ChunkGrid& grid, std::int64_t index,
                  std::span<const std::byte> encoded, std::span<Voxel> volume) {
  const std::int64_t channels = std::ssize(volume) / voxels(grid.extent());
  const std::int64_t count = channels * voxels(grid.chunk());
  Bytes shuffled(count * sizeof(Voxel));
  if (!inflater.zlib(encoded, shuffled)) return false;
  for_each_row(grid, index, channels,
               [&](std::int64_t in_volume, std::int64_t in_chunk, std::size_t length) {
                 const std::byte* from = &shuffled[in_chunk];
                 auto* to = reinterpret_cast<std::byte*>(&volume[in_volume]);
                 for (std::size_t x = 0; x < length; ++x) {
                   for (std::size_t byte = 0; byte < sizeof(Voxel); ++byte)
                     to[x * sizeof(Voxel) + byte] = from[byte * count + x];
                 }
               });
  return true;
}

template Bytes encode_chunk(Deflater&, const ChunkGrid&, std::int64_t, std::span<const Half>);
template Bytes encode_chunk(Deflater&, const ChunkGrid&, std::int64_t, std::span<const Label>);
template bool decode_chunk(Inflater&, const ChunkGrid&, std::int64_t, std::span<const std::byte>,
                           std::span<Half>);
template bool decode_chunk(Inflater&, const ChunkGrid&, std::int64_t, std::span<const std::byte>,
                           std::span<Label>);

}  // namespace voxtrain
