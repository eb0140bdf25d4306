#pragma once

#include "voxtrain/base/doubts.hpp"
#include "voxtrain/h5/file.hpp"

namespace voxtrain {

/// A line for each in the dataset `lines`, and their parts in the group `doubts`.
void write_doubts(h5::File& file, const std::string& lines, const Doubts& doubts);
/// An older file has only the lines, which begin with the names of their `cases`.
Doubts read_doubts(const h5::File& file, const std::string& lines,
                   const std::vector<std::string>& cases);

}  // namespace voxtrain
