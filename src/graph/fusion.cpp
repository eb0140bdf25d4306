#include "voxtrain/graph/layers.hpp"

#include <map>
#include <optional>

namespace voxtrain {
namespace {

/// The head that two operations in a row make up, if they do and it gives `logits`.
std::optional<Head> head_of(const Op& first, const Op& second, const Tensor& logits) {
  const auto* conv = std::get_if<ConvForward>(&first);
  const auto* bias = std::get_if<AddBias>(&second);
  if (!conv || !bias || conv->output.buffer != logits.buffer ||
      bias->values.buffer != logits.buffer)
    return std::nullopt;
  const bool is_head = conv->weights.voxels() == 1 && voxels(conv->stride) == 1 &&
                       conv->is_plain() && conv->padding == Extent{} && !conv->skip.exists() &&
                       logits.channels <= Head::most_outputs &&
                       conv->input.channels <= Head::most_features;
  return is_head ? std::optional(Head{conv->input, conv->weights, bias->bias}) : std::nullopt;
}

std::optional<HeadLoss> as_head_loss(const Op& op) {
  if (const auto* loss = std::get_if<SegmentationLoss>(&op)) return HeadLoss{{*loss}};
  if (const auto* loss = std::get_if<RegionLoss>(&op)) return HeadLoss{*loss};
  return std::nullopt;
}

}  // namespace

Ops with_heads_in_losses(Ops forward) {
  std::map<int, int> readers;
  for (const Op& op : forward) {
    for (const Tensor& tensor : reads_of(op)) ++readers[tensor.buffer];
  }
  Ops fused;
  for (Op& op : forward) {
    std::optional<HeadLoss> loss = as_head_loss(op);
    if (loss && loss->thresholds.exists()) loss.reset();         // they need the logits first
    if (loss && readers[loss->logits.buffer] > 2) loss.reset();  // beside the bias and the loss
    for (std::size_t i = 0; loss && i + 1 < fused.size(); ++i) {
      const std::optional<Head> head = head_of(fused[i], fused[i + 1], loss->logits);
      if (!head) continue;
      loss->head = *head;
      op = *loss;
      fused.erase(fused.begin() + i, fused.begin() + i + 2);
      break;
    }
    fused.push_back(std::move(op));
  }
  return fused;
}

}  // namespace voxtrain
