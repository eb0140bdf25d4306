// The tasks that say something of a scan as a whole.
#include "voxtrain/base/error.hpp"
#include "voxtrain/net/network_task.hpp"

namespace voxtrain {
namespace {

class WholeScanNetwork : public NetworkTask {
  bool is_dense() const override { return false; }

  void check_model(const ArchitectureTraits& model) const override {
    require<UsageError>(
        !has_voxel_outputs(model.task), "--model ", model.name,
        ": the store has a class or answers for each scan, and no masks; give resnet");
  }

  const char* presentation() const override {
    return "shrink evenly if larger than the patch; centre in exactly the patch, padded with zeros";
  }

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
  std::vector<std::string> losses() const override { return {"dice", "focal"}; }

  Tensor fetched_targets(const NetworkPlan& /*plan*/, const Extent& /*crop*/) const override {
    return {.type = DType::u8};
  }

  void add_loss(Layers& layers, const Regions& form, const Tensor& total) const override {
    Regions without_dice = form;
    without_dice.dice_weight = 0;
    layers.add_loss(without_dice, total);
  }
};

class FindingsNetwork final : public WholeScanNetwork {
  Readout readout(const NetworkPlan& /*plan*/) const override { return Readout::sigmoid; }
  std::vector<std::string> losses() const override { return {"cross-entropy", "focal"}; }

  void add_loss(Layers& layers, const Regions& form, const Tensor& total) const override {
    const AnswerError error =
        form.objective.is_focal ? AnswerError::focal : AnswerError::cross_entropy;
    layers.add_answer_loss({form.logits, form.labels, {}, form.weight, error}, total);
  }
};

class RegressionNetwork final : public WholeScanNetwork {
  Readout readout(const NetworkPlan& /*plan*/) const override { return Readout::none; }
  std::vector<std::string> losses() const override { return {"huber"}; }

  void add_loss(Layers& layers, const Regions& form, const Tensor& total) const override {
    layers.add_answer_loss({form.logits, form.labels, {}, form.weight, AnswerError::huber}, total);
  }
};

}  // namespace

const NetworkTask& NetworkTask::of(tasks::Classification /*task*/) {
  static const ClassificationNetwork part;
  return part;
}

const NetworkTask& NetworkTask::of(tasks::Findings /*task*/) {
  static const FindingsNetwork part;
  return part;
}

const NetworkTask& NetworkTask::of(tasks::Regression /*task*/) {
  static const RegressionNetwork part;
  return part;
}

}  // namespace voxtrain
