// What a run says of itself at its start.
#pragma once

#include "run.hpp"

namespace voxtrain {

void announce(const Run& run);

}  // namespace voxtrain
