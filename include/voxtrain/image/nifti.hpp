// NIfTI-1 and NIfTI-2, as one file or a pair, plain or gzipped; and Analyze, their forerunner.
#pragma once

#include "voxtrain/image/scan.hpp"

namespace voxtrain {

/// Either file of a pair stands for both.
Scan read_nifti(const Path& file);

/// Whether it is named as the second file of a pair is: .img or .img.gz.
bool is_nifti_voxel_file(const Path& file);

struct NiftiGlimpse {
  int channels = 0;
  std::string description;  ///< the header's free text
};

/// From the header alone. Empty if that cannot be read.
NiftiGlimpse peek_nifti(const Path& file);

/// Writes channels in our orientation to a file in the orientation of `space`, gzipped unless its
/// name ends in .nii. `Voxel` is uint8_t, uint16_t or float.
template <class Voxel>
void write_nifti(const Path& file, std::vector<Volume<Voxel>> channels, const NiftiSpace& space,
                 const std::string& description = {});

template <class Voxel>
void write_nifti(const Path& file, Volume<Voxel> volume, const NiftiSpace& space,
                 const std::string& description = {}) {
  std::vector<Volume<Voxel>> channels;
  channels.push_back(std::move(volume));
  write_nifti(file, std::move(channels), space, description);
}

}  // namespace voxtrain
