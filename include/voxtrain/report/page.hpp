#pragma once

#include <string>

#include "voxtrain/run/pooling.hpp"

namespace voxtrain {

/// One HTML page that needs no other file, no script and no network.
/// If `results` are pooled from some `folds`, each of those has its own curves.
std::string report_page(const std::string& run_name, const Results& results,
                        std::span<const FinishedRun> folds = {});

}  // namespace voxtrain
