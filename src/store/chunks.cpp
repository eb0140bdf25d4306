#include "voxtrain/store/chunks.hpp"

#include "voxtrain/base/floats.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain {
namespace {

/// Calls `visit(offset in the box, offset in the chunk, length)` for each row that the two share.
template <class Visit>
void for_each_row(const ChunkGrid& grid, std::int64_t index, const Box& box, std::int64_t channels,
                  const Visit& visit) {
  const Box chunk = grid.box(index);
  const Box both = intersection(chunk, box);
  const Extent& shared = both.extent;
  const Extent in_box = both.start_in(box);
  const Extent in_chunk = both.start_in(chunk);
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    const std::int64_t box_start = channel * voxels(box.extent) + offset_of(in_box, box.extent);
    const std::int64_t chunk_start =
        channel * voxels(grid.chunk()) + offset_of(in_chunk, grid.chunk());
    for_each_position({shared[0], shared[1], 1}, [&](const Extent& row) {
      visit(box_start + offset_of(row, box.extent), chunk_start + offset_of(row, grid.chunk()),
            shared[2]);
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

std::vector<std::int64_t> ChunkGrid::chunks_under(const Box& box) const {
  Extent first{};
  Extent counts{};
  for (int axis = 0; axis < 3; ++axis) {
    first[axis] = box.start[axis] / chunk_[axis];
    counts[axis] = divide_up(box.start[axis] + box.extent[axis], chunk_[axis]) - first[axis];
  }
  std::vector<std::int64_t> chunks;
  for_each_position(counts, [&](const Extent& at) {
    chunks.push_back(offset_of(first, counts_) + offset_of(at, counts_));
  });
  return chunks;
}

template <class Voxel>
Bytes encode_chunk(Deflater& deflater, const ChunkGrid& grid, std::int64_t index,
                   std::span<const Voxel> volume) {
  const std::int64_t channels = std::ssize(volume) / voxels(grid.extent());
  const std::int64_t count = channels * voxels(grid.chunk());
  Bytes shuffled(count * sizeof(Voxel));
  for_each_row(grid, index, {.extent = grid.extent()}, channels,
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
void copy_from_chunk(const ChunkGrid& grid, std::int64_t index, const Bytes& shuffled,
                     const Box& box, Voxel* into) {
  const std::int64_t count = shuffled.size() / sizeof(Voxel);
  for_each_row(grid, index, box, count / voxels(grid.chunk()),
               [&](std::int64_t in_box, std::int64_t in_chunk, std::size_t length) {
                 const std::byte* from = &shuffled[in_chunk];
                 auto* to = reinterpret_cast<std::byte*>(into + in_box);
                 const std::int64_t stride = count;  // a copy, which the stores cannot alias
                 for (std::size_t x = 0; x < length; ++x) {
                   for (std::size_t byte = 0; byte < sizeof(Voxel); ++byte)
                     to[x * sizeof(Voxel) + byte] = from[byte * stride + x];
                 }
               });
}

template Bytes encode_chunk(Deflater&, const ChunkGrid&, std::int64_t, std::span<const Half>);
template Bytes encode_chunk(Deflater&, const ChunkGrid&, std::int64_t, std::span<const Label>);
template void copy_from_chunk(const ChunkGrid&, std::int64_t, const Bytes&, const Box&, Half*);
template void copy_from_chunk(const ChunkGrid&, std::int64_t, const Bytes&, const Box&, Label*);

}  // namespace voxtrain
