#pragma once

#include <optional>
#include <span>
#include <vector>

#include "voxtrain/infer/mask_builder.hpp"
#include "voxtrain/infer/member.hpp"

namespace voxtrain {

struct PredictorOptions {
  DType precision = DType::f32;
  AxisSet mirror{};
  bool keeps_probabilities = false;
  /// For the sums of all models on the device. A case that needs more is taken in bands, which
  /// costs some windows twice and changes no result.
  std::optional<std::size_t> canvas_bytes;
};

/// The mean of some models' probabilities. They must have the same stored spacing, channels and
/// labels.
class Predictor {
 public:
  Predictor(Device& device, std::span<const Model> models, const PredictorOptions& options);

  /// Nothing if it was abandoned.
  std::optional<Segmented> segment(const CaseGeometry& geometry, const PreparedCase& scan);
  /// Each class's probability.
  std::vector<float> classify(const PreparedCase& scan);

 private:
  [[nodiscard]] std::vector<Band> bands_for(const Extent& extent) const;

  const DataPlan& plan_;
  bool keeps_probabilities_;
  std::size_t canvas_bytes_;
  std::vector<Member> members_;
};

}  // namespace voxtrain
