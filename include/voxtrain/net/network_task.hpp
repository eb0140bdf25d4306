#pragma once

#include <string>
#include <vector>

#include "voxtrain/graph/layers.hpp"
#include "voxtrain/net/input.hpp"

namespace voxtrain {

/// What a task asks of a step.
class NetworkTask {
 public:
  static const NetworkTask& of(tasks::Segmentation task);
  static const NetworkTask& of(tasks::Classification task);
  static const NetworkTask& of(tasks::Findings task);
  static const NetworkTask& of(tasks::Regression task);
  static const NetworkTask& of(tasks::Restoration task);
  virtual ~NetworkTask() = default;

  /// Whether each voxel has outputs. If not, the network must see all of a scan, and pools its
  /// encoder's output into one voxel.
  [[nodiscard]] virtual bool is_dense() const = 0;
  /// Refuses the --model of another task.
  virtual void check_model(const ArchitectureTraits& model) const = 0;
  /// How a prepared scan becomes the network's input, in words.
  [[nodiscard]] virtual const char* presentation() const = 0;
  [[nodiscard]] virtual Readout readout(const NetworkPlan& plan) const = 0;
  /// The names of those that suit it. The first is the plain one.
  [[nodiscard]] virtual std::vector<std::string> losses() const = 0;
  /// Whether the decoder's coarser stages have heads and losses too.
  [[nodiscard]] virtual bool has_deep_supervision() const { return false; }

  /// The form of what the host fetches beside one sample's crop.
  [[nodiscard]] virtual Tensor fetched_targets(const NetworkPlan& plan,
                                               const Extent& crop) const = 0;
  /// The form of what one sample's loss is held to.
  [[nodiscard]] virtual Tensor labels(const NetworkPlan& plan) const {
    return fetched_targets(plan, plan.patch);
  }
  /// Appends the operations that make the labels from `batch.crops.masks`.
  virtual Tensor labels_from_crops(Graph& graph, AugmentedBatch& batch) const = 0;
  virtual void add_loss(Layers& layers, const Regions& form, const Tensor& total) const = 0;
};

}  // namespace voxtrain
