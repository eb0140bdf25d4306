#pragma once

#include "voxtrain/model/weights.hpp"
#include "voxtrain/store/data_plan.hpp"

namespace voxtrain {

/// All that prediction needs.
struct Model {
  /// With the network that was trained, and the axes that training mirrored.
  DataPlan plan;
  Weights weights;

  /// Tells one model from another.
  [[nodiscard]] std::uint32_t checksum() const;
};

/// The bytes of a `model.h5`.
Bytes model_image(const Model& model);

/// `path` is a run folder or a model file.
Model read_model(const Path& path);

}  // namespace voxtrain
