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
  PostChoices post;
};

/// Models that are read, and put on their device, once for many inputs.
class LoadedModels {
 public:
  /// The options' input, output, reading and formats are left to each call.
  LoadedModels(Session& session, const EnsembleOptions& wanted, PredictOptions options,
               const ComputeOptions& where = {});

  [[nodiscard]] const DataPlan& plan() const { return ensembles_.front().models.front().plan; }
  PredictCounts predict(const Path& input, const Path& output, const Reading& reading,
                        const std::vector<const MaskFormat*>& formats);

 private:
  Cluster& cluster_;
  PredictOptions options_;
  Compute compute_;
  std::vector<Ensemble> ensembles_;  ///< after the device, which must outlive them
};

/// A bad case does not stop the others; all are listed in one error at the end.
PredictCounts predict(Session& session, const EnsembleOptions& wanted,
                      const PredictOptions& options, const ComputeOptions& where = {});

}  // namespace voxtrain::api
