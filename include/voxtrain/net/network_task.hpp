#pragma once

#include "voxtrain/graph/layers.hpp"
#include "voxtrain/net/misses.hpp"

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

  [[nodiscard]] virtual Readout readout(const NetworkPlan& plan) const = 0;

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
  /// By sample and output, of the probe that has just run.
  [[nodiscard]] virtual std::vector<Miss> misses(Executable& executable,
                                                 const TrainingGraph& step) const {
    return misses_of_answers(executable, step, readout({}));
  }
};

}  // namespace voxtrain
