#pragma once

#include "voxtrain/base/doubts.hpp"
#include "voxtrain/cases/case_files.hpp"

namespace voxtrain {

/// The Decathlon lists its cases in dataset.json, and so may nnU-Net, under another key.
std::vector<CaseFiles> listed_cases(const std::string& text, const Path& file, Doubts& doubts);

}  // namespace voxtrain
