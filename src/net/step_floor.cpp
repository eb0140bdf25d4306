#include "voxtrain/net/step_floor.hpp"

#include <algorithm>
#include <concepts>

namespace voxtrain {
namespace {

// Passes beyond one over each tensor. They mirror the kernels in src/device/cuda.

std::size_t further_bytes(const auto& /*op*/) { return 0; }

/// The filter goes through a copy in the activations' type, and a sum reads its result first. With
/// a skip, cuDNN is called for each input, so it meets the output twice.
template <std::derived_from<Convolution> Conv>
std::size_t further_bytes(const Conv& op) {
  std::size_t bytes = op.skip.exists() ? op.output.bytes() : 0;
  bytes += 2 * op.weights.elements() * size_of(op.input.type);
  if constexpr (std::same_as<Conv, ConvWeightGradient>) return bytes + op.weights.bytes();
  for (const Conv& part : with_one_input_each(op)) {
    if (part.accumulate)
      bytes += (std::same_as<Conv, ConvForward> ? part.output : part.input).bytes();
  }
  return bytes;
}

std::size_t further_bytes(const AddBias& op) { return op.values.bytes(); }
std::size_t further_bytes(const NormAct& op) { return op.input.bytes(); }
std::size_t further_bytes(const ResidualGradient& op) { return op.gradient.bytes(); }

std::size_t further_bytes(const NormActGradient& op) {
  return op.input.bytes() + 2 * op.gradient.bytes();
}

/// The overlaps take a second pass, for which the first keeps two floats a voxel.
std::size_t further_bytes(const SegmentationLoss& op) {
  return op.logits.bytes() + 4 * sizeof(float) * op.logits.batch * op.logits.voxels();
}

/// The logits' gradient is read again for the bias's, and for the rest.
std::size_t further_bytes(const HeadLossGradient& op) { return 2 * op.gradient.bytes(); }

/// The gradients are read for their norm, read again and cleared. Muon reads its velocities twice
/// more, where AdamW reads and writes its squares.
std::size_t further_bytes(const Update& op) {
  return 2 * op.gradients.bytes() + op.parameters.bytes() + op.velocity.bytes() +
         op.squares.bytes();
}

}  // namespace

double gpu_traffic(const Op& op) {
  return static_cast<double>(
      bytes_of(op) + std::visit([](const auto& known) { return further_bytes(known); }, op));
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

}  // namespace voxtrain
