// The rows of a store's tables, as they lie in its files. docs/formats.md describes them.
#pragma once

#include <cstdint>

#include "voxtrain/base/extent.hpp"
#include "voxtrain/h5/file.hpp"

namespace voxtrain {

/// How a stored case maps back to the scan that it came from.
struct CaseGeometry {
  Extent original_extent{};
  Box box;          ///< the part of the scan that is not zero
  Extent extent{};  ///< that part, resampled
  Spacing original_spacing{};
};

constexpr int max_folds = 32;

struct CaseRow {
  CaseGeometry geometry;
  std::int32_t shard = 0;
  std::uint32_t trains_in = 0;  ///< a bit per fold
  std::uint32_t validates_in = 0;
  std::uint32_t tables_checksum = 0;  ///< of the chunk table, then the foreground table
  std::uint64_t chunks_offset = 0;
  std::uint64_t chunks_count = 0;
  std::uint64_t foreground_offset = 0;
  std::uint64_t foreground_count = 0;
};

/// The image's chunks, then the mask's, then the original mask's, each in memory order.
struct ChunkRow {
  std::uint64_t offset = 0;
  std::uint32_t bytes = 0;
  std::uint32_t checksum = 0;
};

/// A sample of each class's voxels, sorted by class.
struct ForegroundRow {
  std::int32_t label = 0;
  Extent position{};
};

template <>
h5::Id h5::type_of<CaseRow>();
template <>
h5::Id h5::type_of<ChunkRow>();
template <>
h5::Id h5::type_of<ForegroundRow>();

}  // namespace voxtrain
