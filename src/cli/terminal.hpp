#pragma once

#include "voxtrain/base/log_sink.hpp"

namespace voxtrain {

/// Standard error.
LogSink terminal(ProgressStyle style);

}  // namespace voxtrain
