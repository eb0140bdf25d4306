#pragma once

#include <vector>
#include "voxtrain/model/weights.hpp"
#include "voxtrain/store/data_plan.hpp"
#include "voxtrain/store/fingerprints.hpp"

namespace voxtrain {

/// All that prediction needs.
struct Model {
  /// With the network that was trained, and the axes that training mirrored.
  DataPlan plan;
  Weights weights;
  /// Of the scans' measures in its store. Empty in a model from before they were taken.
  std::vector<Quartiles> norms;
  Lineage lineage = Lineage::unknown();

  /// Tells one model from another.
  [[nodiscard]] std::uint32_t checksum() const;
};

/// The bytes of a `model.h5`.
Bytes model_bytes(const Model& model);

/// `path` is a run folder or a model file.
Model read_model(const Path& path);
Model model_from(std::span<const std::byte> image, const Path& path);

/// The runs or models that a user named: one, several with commas between them, or a folder whose
/// folders are runs.
std::vector<Path> list_runs(const std::string& text);

/// Refuses models that do not prepare a scan alike, or do not predict the same things.
std::vector<Model> read_ensemble(const std::vector<Path>& paths);

/// The labels for which most of the models found it a help.
std::vector<int> common_keep_largest(std::span<const Model> models);
/// Of the models that were validated.
std::vector<float> mean_thresholds(std::span<const Model> models);

}  // namespace voxtrain
