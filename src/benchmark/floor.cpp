#include "voxtrain/benchmark/step.hpp"

#include <algorithm>
#include <concepts>

#include "voxtrain/graph/muon.hpp"

namespace voxtrain {
namespace {

// Passes beyond one over what is read and one over what is written. They mirror the kernels in
// src/device/cuda.

std::size_t further_bytes(const auto& /*op*/) { return 0; }

/// The filter goes through a copy in the activations' type. With a skip, cuDNN is called for each
/// input, so it meets the output twice; going forward, the second call adds to it.
template <std::derived_from<Convolution> Conv>
std::size_t further_bytes(const Conv& op) {
  const int passes = std::same_as<Conv, ConvForward> ? 2 : 1;
  return (op.skip.exists() ? passes * op.output.bytes() : 0) +
         2 * op.weights.elements() * size_of(op.input.type);
}

/// The overlaps take a second pass, for which the first keeps two floats a voxel.
std::size_t further_bytes(const SegmentationLoss& op) {
  return op.logits.bytes() + 4 * sizeof(float) * op.logits.batch * op.logits.voxels();
}

/// The logits' gradient is read again for the bias's, and for the rest.
std::size_t further_bytes(const HeadLossGradient& op) { return 2 * op.gradient.bytes(); }

/// The gradients are read once more, for their norm.
std::size_t further_bytes(const Update& op) { return op.gradients.bytes(); }

}  // namespace

double gpu_traffic(const Op& op) {
  if (const auto* copy = std::get_if<CopySlices>(&op))
    return (copy->accumulate ? 3.0 : 2.0) *
           static_cast<double>(copy->from.runs_of(copy->taken).elements() *
                               size_of(copy->from.type));
  std::size_t bytes = std::visit([](const auto& known) { return further_bytes(known); }, op);
  for (const Tensor& tensor : reads_of(op)) bytes += tensor.bytes();
  for (const Tensor& tensor : writes_of(op)) bytes += tensor.bytes();
  return static_cast<double>(bytes);
}

StepTiming gpu_floor(const StepSpec& spec, const PeakRates& peak) {
  const TrainingGraph step(spec, {.is_gpu = true, .channel_multiple = gpu_channel_multiple});
  StepTiming floor;
  for (const ProgramId program : {step.accumulate_last, step.update}) {
    for (const Op& op : step.graph.programs()[program]) {
      const double bytes = gpu_traffic(op);
      floor.add(op, std::max(bytes / peak.bytes_per_second, flops_of(op) / peak.flops), bytes);
    }
  }
  floor.seconds = floor.profiled_seconds();
  return floor;
}

double sent_bytes(const StepSpec& spec) {
  const TrainingGraph step(spec, {.is_gpu = true, .channel_multiple = gpu_channel_multiple});
  // A sum for everyone goes round twice: once to be added up, and once to be handed out.
  std::size_t bytes = step.state.deals_filters() ? 2 * sizeof(float) : 0;  // the gradient's norm
  for (const Op& op : step.graph.programs()[step.accumulate_last]) {
    const auto* bucket = std::get_if<AllReduce>(&op);
    for (const Share& share : bucket != nullptr ? bucket->shares() : std::vector<Share>())
      bytes += (share.owner == Share::everyone ? 2 : 1) * sizeof(float) * share.count;
  }
  for (const Share& filter : muon::filter_shares(step.state))
    bytes += filter.count * (step.state.masters.exists() ? sizeof(Bf16) : sizeof(float));
  return static_cast<double>(bytes) * (1 - 1.0 / step.state.ranks);
}

}  // namespace voxtrain
