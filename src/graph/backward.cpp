#include "voxtrain/graph/backward.hpp"

#include <algorithm>
#include <ranges>

#include "voxtrain/base/error.hpp"

namespace voxtrain {
namespace {

/// Visits forward operations, last first.
class Differentiator {
 public:
  Differentiator(Graph& graph, Gradients& gradients, int input, Ops& backward)
      : graph_(graph), gradients_(gradients), input_(input), backward_(backward) {}

  void operator()(const ConvForward& op) {
    const Tensor incoming = gradient_of(op.output);
    emit(ConvWeightGradient{
        {op.input, gradient_of(op.weights), incoming, op.stride, op.padding, op.skip}});
    if (op.input.buffer == input_) return;
    const bool accumulate = !create_gradient(op.input);
    require(!op.skip.exists() || (!accumulate && create_gradient(op.skip)),
            "a convolution of two inputs must be their last reader");
    emit(ConvDataGradient{{gradient_of(op.input), op.weights, incoming, op.stride, op.padding,
                           op.skip.exists() ? gradient_of(op.skip) : Tensor{}},
                          accumulate});
  }

  /// A transposed convolution, which went from `output` to `input`.
  void operator()(const ConvDataGradient& op) {
    const Tensor incoming = gradient_of(op.input);
    emit(ConvWeightGradient{{incoming, gradient_of(op.weights), op.output, op.stride, op.padding}});
    const bool accumulate = !create_gradient(op.output);
    emit(ConvForward{{incoming, op.weights, gradient_of(op.output), op.stride, op.padding},
                     accumulate});
  }

  void operator()(const AddBias& op) {
    emit(BiasGradient{gradient_of(op.values), gradient_of(op.bias)});
  }

  void operator()(const NormAct& op) {
    const Tensor gradient = gradient_of(op.output);
    require(gradients_.emplace(op.input.buffer, gradient).second,
            "a norm must be its input's last reader");
    Norm norm = op;
    if (op.residual.exists()) {
      require(create_gradient(op.residual), "a sum must be its residual's last reader");
      require(op.negative_slope == Norm::leak, "a sum's gradient is for the usual leak");
      emit(ResidualGradient{op.output, gradient, gradient_of(op.residual)});
      norm.negative_slope = 1;
    }
    const NormGradient halves{norm, gradient, graph_.like(op.moments)};
    emit(NormGradientMeans{halves, gradient_of(op.scale), gradient_of(op.shift)});
    emit(NormActGradient{halves});
  }

  void operator()(const NormMoments& /*op*/) {}  // its norm's gradient covers it

  void operator()(const Pool& op) {
    require(create_gradient(op.volume), "a pool must be its input's last reader");
    emit(PoolGradient{{gradient_of(op.volume), gradient_of(op.means)}});
  }

  void operator()(const SegmentationLoss& op) { emit_loss<SegmentationLossGradient>(op); }
  void operator()(const RegionLoss& op) { emit_loss<RegionLossGradient>(op); }
  void operator()(const AnswerLoss& op) { emit_loss<AnswerLossGradient>(op); }
  void operator()(const AddLoss& /*op*/) {}  // the gradient of its sums' operation covers it

  // The loss is flat in its thresholds.
  void operator()(const PollErrors& /*op*/) {}
  void operator()(const FindThresholds& /*op*/) {}

  void operator()(const HeadLoss& op) {
    const auto& [features, weights, bias] = op.head;
    require(create_gradient(features), "a head must be its features' last reader");
    emit(HeadLossGradient{op,
                          graph_.like(op.logits),
                          op.head,
                          {gradient_of(features), gradient_of(weights), gradient_of(bias)}});
  }

  void operator()(const auto& op) { fail(op.name, " has no gradient"); }

 private:
  void emit(const Op& op) { backward_.push_back(op); }

  template <class Gradient>
  void emit_loss(const auto& op) {
    require(create_gradient(op.logits), "a loss must be its logits' last reader");
    emit(Gradient{op, gradient_of(op.logits)});
  }

  /// False if a later reader of `value` has already started its gradient.
  bool create_gradient(const Tensor& value) {
    if (gradients_.contains(value.buffer)) return false;
    gradients_[value.buffer] = graph_.like(value);
    return true;
  }

  [[nodiscard]] Tensor gradient_of(Tensor value) const {
    const auto found = gradients_.find(value.buffer);
    require(found != gradients_.end(), "a layer's output does not reach the loss");
    value.buffer = found->second.buffer;
    value.offset += found->second.offset;
    return value;
  }

  Graph& graph_;
  Gradients& gradients_;
  int input_;
  Ops& backward_;
};

AllReduce bucket_of(const Tensor& flat, std::int64_t first, std::int64_t end,
                    std::span<const Share> owned) {
  AllReduce bucket{flat.slice(first, static_cast<int>(end - first))};
  for (const Share& share : owned) {
    const std::int64_t start = std::max(share.first, first);
    if (const std::int64_t count = std::min(share.end(), end) - start; count > 0)
      bucket.owned.push_back({start - first, count, share.owner});
  }
  return bucket;
}

}  // namespace

Ops differentiate(Graph& graph, const Ops& forward, Gradients& gradients, const Tensor& input) {
  Ops backward;
  Differentiator differentiator(graph, gradients, input.buffer, backward);
  for (const Op& op : std::views::reverse(forward)) std::visit(differentiator, op);
  return backward;
}

Ops with_all_reduces(const Ops& backward, const Tensor& flat, std::size_t bucket_bytes,
                     std::span<const Share> owned) {
  // unfinished[i]: how much of `flat` the operations from i on can still write to.
  std::vector<std::size_t> unfinished(backward.size() + 1);
  for (std::size_t i = backward.size(); i-- > 0;) {
    unfinished[i] = unfinished[i + 1];
    for (const Tensor& tensor : writes_of(backward[i])) {
      if (tensor.buffer == flat.buffer)
        unfinished[i] = std::max(unfinished[i], tensor.offset + tensor.bytes());
    }
  }

  Ops ops;
  std::size_t end = flat.bytes();
  for (std::size_t i = 0; i < backward.size(); ++i) {
    ops.push_back(backward[i]);
    const std::size_t start = std::min(end, round_up(unfinished[i + 1], 64));
    // The last bucket has nothing left to hide behind, so buckets shrink towards the end.
    const std::size_t enough = std::min(bucket_bytes, std::max(end / 2, bucket_bytes / 16));
    if (start < end && (start == 0 || end - start >= enough)) {
      ops.emplace_back(bucket_of(flat, static_cast<std::int64_t>(start / sizeof(float)),
                                 static_cast<std::int64_t>(end / sizeof(float)), owned));
      end = start;
    }
  }
  ops.emplace_back(Wait());
  return ops;
}

}  // namespace voxtrain
