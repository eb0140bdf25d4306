#include "voxtrain/net/network_task.hpp"

namespace voxtrain {
namespace {

class RestorationNetwork final : public NetworkTask {
  Readout readout(const NetworkPlan& /*plan*/) const override { return Readout::none; }

  // Only the key that chooses the hidden blocks.
  Tensor fetched_targets(const NetworkPlan& /*plan*/, const Extent& /*crop*/) const override {
    constexpr int bytes = sizeof(std::uint64_t);
    return {.type = DType::record, .channels = bytes, .pitch = bytes};
  }

  Tensor labels(const NetworkPlan& plan) const override {
    return {.extent = plan.patch, .channels = plan.classes, .pitch = plan.classes};
  }

  Tensor labels_from_crops(Graph& graph, AugmentedBatch& batch) const override {
    const Tensor& input = batch.input;
    const Tensor labels = graph.like({.batch = input.batch,
                                      .extent = input.extent,
                                      .channels = input.channels,
                                      .pitch = input.channels});
    batch.ops.emplace_back(HideBlocks{input, batch.crops.masks, labels, {input.extent}});
    return labels;
  }

  void add_loss(Layers& layers, const Regions& form, const Tensor& total) const override {
    layers.add_answer_loss({form.logits, form.labels, {}, form.weight, AnswerError::huber}, total);
  }
};

}  // namespace

const NetworkTask& NetworkTask::of(tasks::Restoration /*task*/) {
  return the<RestorationNetwork>();
}

}  // namespace voxtrain
