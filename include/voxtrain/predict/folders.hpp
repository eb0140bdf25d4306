// Prediction over users' files. It is collective, and the ranks share the cases.
#pragma once

#include <optional>

#include "voxtrain/cases/masks.hpp"
#include "voxtrain/cases/reading.hpp"
#include "voxtrain/infer/predictor.hpp"
#include "voxtrain/scores/scores.hpp"

namespace voxtrain {

/// Where a classifier's predictions go, in the output folder.
constexpr const char* class_table_name = "predictions.csv";

struct PredictOptions {
  Path input;
  Path output;
  PredictorOptions predictor;
  std::optional<int> split;
  Reading reading;
  Scrutiny scrutiny;
  bool overwrite = false;
  std::vector<const MaskFormat*> formats;  ///< if none, NIfTI, or PNG for pictures
  bool each_frame = false;                 ///< a scan's channels are cases of their own
};

/// Models whose probabilities are averaged, and how their answers are taken from those.
struct Ensemble {
  std::vector<Model> models;
  AxisSet mirror{};
  std::vector<SpeckRule> specks;
  std::vector<float> thresholds;  ///< of findings
  /// If given, the held-out cases, which are all that it predicts.
  std::optional<std::vector<CaseIdentity>> cases;
  /// If it has all the cases, this stays on the device for the next folder.
  std::unique_ptr<Predictor> predictor;
};

struct PredictCounts {
  std::int64_t written = 0;
  std::int64_t kept = 0;  ///< already predicted, from the same voxels with the same models
  std::int64_t left = 0;  ///< because a signal came
  std::int64_t trained_on = 0;
};

/// The ensembles take turns, each with its own cases. A bad case does not stop the others; all are
/// listed in one error at the end.
PredictCounts predict_folder(Cluster& cluster, Device& device, std::span<Ensemble> ensembles,
                             const PredictOptions& options);

}  // namespace voxtrain
