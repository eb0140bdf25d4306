#pragma once
// An evaluation's pictures and their channels' names, in results.h5.

#include "voxtrain/run/run_files.hpp"

namespace voxtrain {

void write_pictures(h5::File& file, const std::string& group, const Evaluation& evaluation);
void read_pictures(const h5::File& file, const std::string& group, Evaluation& evaluation);

}  // namespace voxtrain
