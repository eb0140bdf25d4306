// Volumes as chunks, encoded exactly as HDF5's shuffle and deflate filters would, but outside it.
#pragma once

#include <span>

#include "voxtrain/base/extent.hpp"
#include "voxtrain/compression/deflate.hpp"

namespace voxtrain {

/// Divides a volume evenly into chunks of about 32³. A chunk holds every channel of its voxels.
class ChunkGrid {
 public:
  explicit ChunkGrid(const Extent& extent);

  [[nodiscard]] const Extent& extent() const { return extent_; }
  [[nodiscard]] const Extent& chunk() const { return chunk_; }
  [[nodiscard]] std::int64_t count() const { return voxels(counts_); }
  /// The part of the volume in chunk `index`.
  [[nodiscard]] Box box(std::int64_t index) const;
  /// The chunks that `box` touches.
  [[nodiscard]] std::vector<std::int64_t> chunks_under(const Box& box) const;

 private:
  Extent extent_;
  Extent chunk_{};
  Extent counts_{};
};

/// `Voxel` is Half or Label, and `volume` is [channel][z][y][x].
template <class Voxel>
Bytes encode_chunk(Deflater& deflater, const ChunkGrid& grid, std::int64_t index,
                   std::span<const Voxel> volume);

/// Copies what an inflated chunk has of `box` to `into`, which holds just that box of each channel.
template <class Voxel>
void copy_from_chunk(const ChunkGrid& grid, std::int64_t index, const Bytes& shuffled,
                     const Box& box, Voxel* into);

}  // namespace voxtrain
