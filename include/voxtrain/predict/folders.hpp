// Prediction and scoring over users' files. The ranks share the cases; both are collective.
#pragma once

#include <optional>

#include "voxtrain/cases/cases.hpp"
#include "voxtrain/infer/predictor.hpp"
#include "voxtrain/scores/scores.hpp"

namespace voxtrain {

/// Where a classifier's predictions go, in the output folder.
constexpr const char* class_table_name = "predictions.csv";
constexpr double default_surface_tolerance = 1;

struct PredictOptions {
  Path input;
  Path output;
  PredictorOptions predictor;
  std::optional<int> split;
  Reading reading;
  Scrutiny scrutiny;
  bool overwrite = false;
  std::vector<const MaskFormat*> formats{&label_volumes()};
  bool each_frame = false;  ///< a scan's channels are cases of their own
};

/// Models whose probabilities are averaged, and how their answers are taken from those.
struct Ensemble {
  std::vector<Model> models;
  AxisSet mirror{};
  std::vector<SpeckRule> specks;
  std::vector<float> thresholds;  ///< of findings
  /// If given, the held-out cases, which are all that it predicts.
  std::optional<std::vector<CaseIdentity>> cases;
};

struct PredictCounts {
  std::int64_t written = 0;
  std::int64_t kept = 0;  ///< already predicted, from the same voxels with the same models
  std::int64_t left = 0;  ///< because a signal came
  std::int64_t trained_on = 0;
};

/// The ensembles take turns, each with its own cases. A bad case does not stop the others; all are
/// listed in one error at the end.
PredictCounts predict_folder(Cluster& cluster, Device& device, std::span<const Ensemble> ensembles,
                             const PredictOptions& options);

struct EvaluateOptions {
  Path predictions;  ///< a folder of masks, or a classifier's table or its folder
  Path references;   ///< a folder of masks, or a manifest
  Path description;  ///< a dataset.json, for names, regions and the ignore label
  double tolerance = default_surface_tolerance;
  bool skip_missing = false;  ///< a reference need not have a prediction
  Reading reading;
  Scrutiny scrutiny;
};

/// Cases are paired by name.
Scores evaluate(Cluster& cluster, const EvaluateOptions& options);

}  // namespace voxtrain
