#pragma once

#include "voxtrain/image/archive.hpp"

namespace voxtrain {

/// A manifest, as CSV, for an export's series. With `channels`, a row has a series for each, all
/// in one frame of reference; without, each series has a row. Paths start from `folder`, or are
/// whole if that is empty.
std::string manifest_for(const std::vector<ExportedSeries>& all,
                         const std::vector<std::string>& channels, const Path& folder,
                         Warnings& warnings);

}  // namespace voxtrain
