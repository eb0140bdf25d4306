#pragma once

#include <optional>
#include <span>
#include <vector>

#include "voxtrain/infer/mask_builder.hpp"
#include "voxtrain/infer/member.hpp"
#include "voxtrain/threads/worker.hpp"

namespace voxtrain {

struct PredictorOptions {
  DType precision = DType::f32;
  AxisSet mirror{};
  bool keeps_probabilities = false;
  /// For the sums of all models on the device. A case that needs more is taken in bands, which
  /// costs some windows twice and changes no result.
  std::optional<std::size_t> canvas_bytes;
  bool keeps_uncertainty = false;
  int threads = 1;  ///< of the host
};

/// Collective. Divides the ranks into replicas of as many parts as were `chosen`, or else as the
/// models' windows need to fit.
void divide_for_prediction(Cluster& cluster, Device& device, std::span<const Model> models,
                           DType precision, std::optional<int> chosen);

/// Whether this rank has the memory to work on other cases while it has one of this size in hand.
bool has_room_to_overlap(const CaseGeometry& geometry, const DataPlan& plan, int node_ranks);

class MaskStage;

/// The mean of some models' probabilities. They must have the same stored spacing, channels and
/// labels.
class Predictor {
 public:
  Predictor(Device& device, Mesh& ranks, std::span<const Model> models,
            const PredictorOptions& options);

  // All of the scan's team call these. They give nothing but to its leader, or if it was abandoned.

  /// Returns when the device has done its part. The mask is then still being built.
  std::optional<std::future<Segmented>> segment(const CaseGeometry& geometry,
                                                const PreparedCase& scan);
  /// Each class's or finding's probability, or each number in its own units.
  std::optional<std::vector<float>> classify(const PreparedCase& scan);
  /// In the middle patch, with the blocks of `key` hidden: each channel's mean absolute error
  /// there, and then what those would be if the blocks stayed blank.
  std::optional<std::vector<float>> restoration_errors(const PreparedCase& stored,
                                                       std::uint64_t key);

 private:
  /// The most in a band, on this device.
  [[nodiscard]] int rows_for(const Extent& extent) const;
  /// False if the case was abandoned.
  bool add_band(Team& team, const Extent& grid, const Band& band, MaskStage* stage);
  std::optional<std::future<Segmented>> slide(const CaseGeometry& geometry,
                                              const PreparedCase& scan);

  const DataPlan& plan_;
  PredictorOptions options_;
  std::size_t canvas_bytes_;
  std::vector<Member> members_;
  Threads threads_;
  Worker builder_;
};

}  // namespace voxtrain
