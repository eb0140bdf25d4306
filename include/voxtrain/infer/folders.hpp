// Prediction and scoring over folders of NIfTI files. The ranks share the cases; both are
// collective.
#pragma once

#include <optional>

#include "voxtrain/cluster/cluster.hpp"
#include "voxtrain/graph/device.hpp"
#include "voxtrain/infer/scores.hpp"
#include "voxtrain/model/model.hpp"

namespace voxtrain {

struct PredictOptions {
  Path input;
  Path output;
  DType precision = DType::f32;
  AxisSet mirror{};
  bool overwrite = false;
  /// If given, the only cases to predict.
  std::optional<std::vector<std::string>> cases;
};

struct PredictCounts {
  std::int64_t written = 0;
  std::int64_t kept = 0;  ///< already predicted, from the same voxels with the same model
  std::int64_t left = 0;  ///< because a signal came
};

/// A bad case does not stop the others; all are listed in one error at the end.
PredictCounts predict_folder(Cluster& cluster, Device& device, const Model& model,
                             const PredictOptions& options);

/// Masks are paired by name. With `skip_missing`, a reference need not have a prediction.
Scores evaluate_folders(Cluster& cluster, const Path& predictions, const Path& references,
                        bool skip_missing);

}  // namespace voxtrain
