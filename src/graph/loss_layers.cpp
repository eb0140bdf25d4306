#include "voxtrain/graph/layers.hpp"

namespace voxtrain {

Tensor Layers::marginalise(const Tensor& logits, const Tensor& emphasis) {
  const Tensor merged = graph_.like(logits);
  ops_.emplace_back(Marginalise{{.input = logits, .output = merged, .table = emphasis}});
  return merged;
}

void Layers::add_loss(Regions form, const Tensor& total) {
  const int samples = form.logits.batch;
  const int outputs = form.logits.channels;
  const bool has_regions = form.members.exists();
  form.sums = graph_.array(DType::f32, samples * (outputs + 1) * 2, Lifetime::transient);
  if (form.objective.hardest_share < 1) {
    form.thresholds = graph_.array(DType::f32, samples, Lifetime::transient);
    PollErrors poll{form, {}, {form.logits.extent}};
    poll.errors = graph_.planes(DType::f32, samples, {1, poll.polled(), poll.errors_per_voxel()},
                                Lifetime::transient);
    ops_.insert(ops_.end(),
                {poll, FindThresholds{poll.errors, form.thresholds, form.objective.hardest_share}});
  }
  ops_.push_back(has_regions ? Op(RegionLoss{form}) : SegmentationLoss{form});
  ops_.emplace_back(AddLoss{form.sums, total, samples, outputs, has_regions ? 0 : 1, form.weight,
                            form.dice_weight, form.objective, form.emphasis});
}

void Layers::add_answer_loss(Answers form, const Tensor& total) {
  const int samples = form.logits.batch;
  form.sums = graph_.array(DType::f32, 2 * samples, Lifetime::transient);
  ops_.emplace_back(AnswerLoss{form});
  ops_.emplace_back(AddLoss{
      .sums = form.sums, .loss = total, .samples = samples, .outputs = 0, .weight = form.weight});
}

}  // namespace voxtrain
