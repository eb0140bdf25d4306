#pragma once
// An evaluation's snapshots and their channels' names, in results.h5.

#include "voxtrain/run/run_files.hpp"

namespace voxtrain {

void write_snapshots(h5::File& file, const std::string& group, const Evaluation& evaluation);
void read_snapshots(const h5::File& file, const std::string& group, Evaluation& evaluation);

}  // namespace voxtrain
