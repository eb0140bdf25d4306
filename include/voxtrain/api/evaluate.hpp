#pragma once

#include "voxtrain/api/session.hpp"
#include "voxtrain/predict/evaluate.hpp"

namespace voxtrain::api {

/// Scores predictions against their references, which are paired by name.
inline Scores evaluate(Session& session, const EvaluateOptions& options) {
  return evaluate_folder(session.cluster, options);
}

}  // namespace voxtrain::api
