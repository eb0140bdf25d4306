#pragma once

#include <span>

#include "voxtrain/image/nifti.hpp"
#include "voxtrain/image/voxel_types.hpp"

namespace voxtrain {

struct NiftiHeader {
  static constexpr std::size_t version_1_bytes = 348;
  static constexpr std::size_t version_2_bytes = 540;

  NiftiSpace space;
  int channels = 1;
  int datatype = 0;
  std::int64_t data_offset = 0;
  VoxelCoding coding;
  bool is_paired = false;  ///< its voxels are in a file of their own
  std::string description;
};

/// `bytes` are a file's first 540, or all of a shorter one.
NiftiHeader parse_nifti_header(std::span<const std::byte> bytes, const Path& file);

/// A NIfTI-1 header, padded to where the voxels start.
Bytes encode_nifti_header(const NiftiHeader& header, int bits_per_voxel);

}  // namespace voxtrain
