#pragma once

#include <vector>
#include "voxtrain/model/weights.hpp"
#include "voxtrain/plan/data_plan.hpp"
#include "voxtrain/plan/fingerprints.hpp"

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
  /// Adds the plan's `prior_shifts` to the head's bias so many times.
  void shift_logits(float times);
};

/// The bytes of a `model.h5`.
Bytes model_bytes(const Model& model);

/// `path` is a run folder or a model file.
Model read_model(const Path& path);
Model model_from(std::span<const std::byte> image, const Path& path);

/// What a user named: one path, or several with commas between them.
std::vector<Path> list_parts(const std::string& text);
/// The same runs or models, with the runs of each folder that has some in its place.
std::vector<Path> list_runs(const std::string& text);

/// Refuses models that do not prepare a scan alike, or do not predict the same things.
std::vector<Model> read_ensemble(const std::vector<Path>& paths);

/// Refuses models that are then unlike in it. `names` are theirs.
void choose_post_processing(std::span<Model> models, const PostChoices& choices,
                            const std::string& names);

/// For the labels that all of the models have one for.
std::vector<SpeckRule> common_specks(std::span<const Model> models);
/// Of the models that have some.
std::vector<float> mean_thresholds(std::span<const Model> models);

}  // namespace voxtrain
