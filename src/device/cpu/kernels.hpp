#pragma once

#include <cstddef>
#include <functional>

#include "voxtrain/graph/device.hpp"
#include "voxtrain/graph/layer_maths.hpp"
#include "voxtrain/graph/mesh.hpp"

namespace voxtrain::cpu {

/// An operation, ready to run once it is given memory.
struct Kernel {
  std::size_t workspace_bytes = 0;
  std::function<void(const Memory&)> run;
  std::size_t kept_bytes = 0;  ///< that `run` owns
};

/// The other ranks, and the time so far that has gone on waiting for them.
struct Peers {
  Mesh& mesh;
  double waited_seconds = 0;
};

/// One after another, in the same workspace.
inline Kernel in_turn(std::vector<Kernel> kernels) {
  Kernel all;
  for (const Kernel& kernel : kernels) {
    all.workspace_bytes = std::max(all.workspace_bytes, kernel.workspace_bytes);
    all.kept_bytes += kernel.kept_bytes;
  }
  all.run = [kernels = std::move(kernels)](const Memory& memory) {
    for (const Kernel& kernel : kernels) kernel.run(memory);
  };
  return all;
}

/// Its pages are taken only when they are first written.
Allocation allocate_block(std::size_t bytes);

/// Whether the processor multiplies bf16 itself. Without that, bf16 is right but no faster.
bool has_bf16_instructions();

inline float threshold_of(const Segmentation& op, const Memory& memory, int sample) {
  return op.thresholds.exists() ? memory.at<float>(op.thresholds)[sample] : 0;
}

inline Emphasis emphasis_of(const auto& loss, const Memory& memory, int sample) {
  return Emphasis::of(loss, memory).of_sample(sample, loss.logits.channels);
}

Kernel make_kernel(const ConvForward& op);
Kernel make_kernel(const ConvDataGradient& op);
Kernel make_kernel(const ConvWeightGradient& op);
Kernel make_kernel(const AddBias& op);
Kernel make_kernel(const BiasGradient& op);
Kernel make_kernel(const NormMoments& op);
Kernel make_kernel(const NormAct& op);
Kernel make_kernel(const NormGradientMeans& op);
Kernel make_kernel(const NormActGradient& op);
Kernel make_kernel(const ResidualGradient& op);
Kernel make_kernel(const Pool& op);
Kernel make_kernel(const PoolGradient& op);
Kernel make_kernel(const VoxelwiseOp& op);
Kernel make_kernel(const Regrid& op);
Kernel make_kernel(const RegridGradient& op);
Kernel make_kernel(const MaxPool& op);
Kernel make_kernel(const MaxPoolGradient& op);
Kernel make_kernel(const SegmentationLoss& op);
Kernel make_kernel(const SegmentationLossGradient& op);
Kernel make_kernel(const RegionLoss& op);
Kernel make_kernel(const RegionLossGradient& op);
Kernel make_kernel(const AnswerLoss& op);
Kernel make_kernel(const AnswerLossGradient& op);
Kernel make_kernel(const AddLoss& op);
Kernel make_kernel(const PollErrors& op);
Kernel make_kernel(const FindThresholds& op);
Kernel make_kernel(const HeadLoss& op);
Kernel make_kernel(const HeadLossGradient& op);
Kernel make_kernel(const AllReduce& op, Peers& peers);
Kernel make_kernel(const Exchange& op, Peers& peers);
Kernel make_kernel(const Wait& op, Peers& peers);
Kernel make_kernel(const CopySlices& op);
Kernel make_kernel(const Clear& op);
Kernel make_kernel(const Merge& op);
Kernel make_kernel(const Update& op, Peers& peers);
Kernel make_kernel(const ResampleImage& op);
Kernel make_kernel(const RestoreZeros& op);
Kernel make_kernel(const ResampleLabels& op);
Kernel make_kernel(const Blur& op);
Kernel make_kernel(const LowResolution& op);
Kernel make_kernel(const MeasurePlanes& op);
Kernel make_kernel(const ApplyCurve& op);
Kernel make_kernel(const RestoreMoments& op);
Kernel make_kernel(const Interleave& op);
Kernel make_kernel(const HideBlocks& op);
Kernel make_kernel(const AccumulateWindow& op);

}  // namespace voxtrain::cpu
