#pragma once

#include "voxtrain/api/compute.hpp"
#include "voxtrain/api/session.hpp"
#include "voxtrain/predict/folders.hpp"

namespace voxtrain::api {

/// Which models predict, and how their answers are taken.
struct EnsembleOptions {
  std::string runs;  ///< runs, folders of folds or model files, with commas between them
  bool takes_best = false;
  bool only_held_out = false;  ///< each run predicts the cases that it held out, and no others
  bool mirrors = false;        ///< along the axes that training did
  std::optional<AxisSet> mirror_axes;
  bool keeps_all_components = false;
};

/// A bad case does not stop the others; all are listed in one error at the end.
PredictCounts predict(Session& session, const EnsembleOptions& wanted, PredictOptions options,
                      const ComputeOptions& where = {});

}  // namespace voxtrain::api
