#pragma once

#include "voxtrain/cases/case_files.hpp"
#include "voxtrain/cases/reading.hpp"

namespace voxtrain {

/// All channels, on one grid; there must be `channels` of them, unless that is 0. All are finite.
Scan read_images(const CaseFiles& files, int channels, const Reading& reading);
/// Refuses a scan that has not as many `channels`, unless it is a picture that can be made grey or
/// coloured.
void fit_channels(Scan& scan, int channels, const Path& file);

/// A voxel that is not finite takes its channel's least finite value.
void fill_non_finite(Scan& scan, const Path& file);

}  // namespace voxtrain
