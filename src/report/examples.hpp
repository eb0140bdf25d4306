#pragma once

#include "render.hpp"
#include "voxtrain/run/run_files.hpp"

namespace voxtrain {

/// For examples.html: the snapshots as PNGs, with the prediction tinted and the reference outlined.
/// Null if there are none.
PageData examples_of(const Evaluation& evaluation);

}  // namespace voxtrain
