// A head with its loss. The logits are small enough to stay in the cache, so the losses keep their
// own kernels.
#include "kernels.hpp"
#include "parallel.hpp"

namespace voxtrain::cpu {
namespace {

template <class T>
void write_logits(const HeadLoss& op, const Memory& memory) {
  const int channels = op.head.features.channels;
  const int outputs = op.logits.channels;
  static_assert(sizeof(Floats8) == Head::most_outputs * sizeof(float));
  alignas(sizeof(Floats8)) Floats8 weights[Head::most_features];
  alignas(sizeof(Floats8)) Floats8 bias{};
  std::fill_n(weights, channels, Floats8{});
  for (int output = 0; output < outputs; ++output) {
    bias[output] = memory.at<float>(op.head.bias)[output];
    for (int i = 0; i < channels; ++i)
      weights[i][output] = memory.at<float>(op.head.weights)[output * channels + i];
  }
  const T* features = memory.at<T>(op.head.features);
  T* logits = memory.at<T>(op.logits);
  const auto write = [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t voxel = first; voxel < last; ++voxel) {
      Floats8 sums = bias;
      for (int i = 0; i < channels; ++i) sums += widen(features[voxel * channels + i]) * weights[i];
      for (int output = 0; output < outputs; ++output)
        logits[voxel * outputs + output] = narrow<T>(sums[output]);
    }
  };
  parallel_blocks(op.logits.batch * op.logits.voxels(), block_elements / channels, write);
}

}  // namespace

Kernel make_kernel(const HeadLoss& op) {
  const auto write = op.logits.type == DType::bf16 ? write_logits<Bf16> : write_logits<float>;
  return in_turn(
      {{.run = [=](const Memory& memory) { write(op, memory); }},
       op.members.exists() ? make_kernel(RegionLoss{op}) : make_kernel(SegmentationLoss{op})});
}

Kernel make_kernel(const HeadLossGradient& op) {
  return in_turn(
      {op.members.exists() ? make_kernel(RegionLossGradient{op, op.gradient})
                           : make_kernel(SegmentationLossGradient{op, op.gradient}),
       make_kernel(BiasGradient{op.gradient, op.gradients.bias}),
       make_kernel(ConvWeightGradient{{op.head.features, op.gradients.weights, op.gradient}}),
       make_kernel(ConvDataGradient{{op.gradients.features, op.head.weights, op.gradient}})});
}

}  // namespace voxtrain::cpu
