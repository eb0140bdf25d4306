#pragma once

#include <string>

#include "voxtrain/train/run_files.hpp"

namespace voxtrain {

/// One HTML page that needs no other file, no script and no network.
std::string report_page(const std::string& run_name, const Results& results);

}  // namespace voxtrain
