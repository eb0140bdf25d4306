#pragma once

#include "voxtrain/cases/case_files.hpp"
#include "voxtrain/cases/reading.hpp"

namespace voxtrain {

/// The scans of a file, a folder or a manifest, each of `channels` channels unless that is 0.
std::vector<CaseFiles> find_scans(const Path& input, int channels, Doubts& doubts,
                                  const Reading& reading = {});

}  // namespace voxtrain
