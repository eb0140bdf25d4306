// Scoring users' files of predictions against their references.
#pragma once

#include "voxtrain/cases/reading.hpp"
#include "voxtrain/cluster/cluster.hpp"
#include "voxtrain/scores/scores.hpp"

namespace voxtrain {

struct EvaluateOptions {
  Path predictions;  ///< a folder of masks, or a classifier's table or its folder
  Path references;   ///< a folder of masks, or a manifest
  Path description;  ///< a dataset.json, for names, regions and the ignore label
  double tolerance = default_surface_tolerance;
  bool skip_missing = false;  ///< a reference need not have a prediction
  Reading reading;
  Scrutiny scrutiny;
  bool finds_lesions = false;
  Path model;  ///< that made the predictions, if its labels' values are not the references'
};

/// Collective; the ranks share the cases. Cases are paired by name.
Scores evaluate_folder(Cluster& cluster, const EvaluateOptions& options);

/// Has the scores given by these columns too. Their cells come from `manifest`, or else are those
/// that the scores have.
void choose_columns(Scores& scores, const std::vector<std::string>& columns, const Path& manifest,
                    const Reading& reading = {});

/// Shows those of every label. `source` names the scores in an error.
void show_all_lesions(Scores& scores, const std::string& source);

}  // namespace voxtrain
