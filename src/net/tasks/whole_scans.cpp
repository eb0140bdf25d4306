// The tasks that say something of a scan as a whole.
#include "voxtrain/net/network_task.hpp"

namespace voxtrain {
namespace {

class WholeScanNetwork : public NetworkTask {
  Tensor fetched_targets(const NetworkPlan& plan, const Extent& /*crop*/) const override {
    return {.channels = plan.classes, .pitch = plan.classes};
  }

  Tensor labels_from_crops(Graph& /*graph*/, AugmentedBatch& batch) const override {
    return batch.crops.masks;
  }
};

/// A scan's class is a mask of one voxel.
class ClassificationNetwork final : public WholeScanNetwork {
  Readout readout(const NetworkPlan& /*plan*/) const override { return Readout::softmax; }

  Tensor fetched_targets(const NetworkPlan& /*plan*/, const Extent& /*crop*/) const override {
    return {.type = DType::u8};
  }

  void add_loss(Layers& layers, const Regions& form, const Tensor& total) const override {
    Regions without_dice = form;
    without_dice.dice_weight = 0;
    layers.add_loss(without_dice, total);
  }

  std::vector<Miss> misses(Executable& executable, const TrainingGraph& step) const override {
    return misses_of_labels(executable, step, 0);
  }
};

class FindingsNetwork final : public WholeScanNetwork {
  Readout readout(const NetworkPlan& /*plan*/) const override { return Readout::sigmoid; }

  void add_loss(Layers& layers, const Regions& form, const Tensor& total) const override {
    const AnswerError error =
        form.objective.is_focal ? AnswerError::focal : AnswerError::cross_entropy;
    layers.add_answer_loss({form.logits, form.labels, {}, form.weight, error}, total);
  }
};

class RegressionNetwork final : public WholeScanNetwork {
  Readout readout(const NetworkPlan& /*plan*/) const override { return Readout::none; }

  void add_loss(Layers& layers, const Regions& form, const Tensor& total) const override {
    layers.add_answer_loss({form.logits, form.labels, {}, form.weight, AnswerError::huber}, total);
  }
};

}  // namespace

const NetworkTask& NetworkTask::of(tasks::Classification /*task*/) {
  return the<ClassificationNetwork>();
}
const NetworkTask& NetworkTask::of(tasks::Findings /*task*/) { return the<FindingsNetwork>(); }
const NetworkTask& NetworkTask::of(tasks::Regression /*task*/) { return the<RegressionNetwork>(); }

}  // namespace voxtrain
