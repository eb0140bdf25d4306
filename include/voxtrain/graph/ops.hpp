// The operations that every device implements. Each lists what it `reads` and what it `writes`; a
// tensor that it changes in place, or adds to, is in both.
#pragma once

#include <variant>
#include <vector>

#include "voxtrain/graph/ops/answers.hpp"
#include "voxtrain/graph/ops/exchanges.hpp"
#include "voxtrain/graph/ops/layers.hpp"
#include "voxtrain/graph/ops/losses.hpp"
#include "voxtrain/graph/ops/patches.hpp"
#include "voxtrain/graph/ops/regridding.hpp"
#include "voxtrain/graph/ops/update.hpp"
#include "voxtrain/graph/ops/voxelwise.hpp"

namespace voxtrain {

using Op =
    std::variant<ConvForward, ConvDataGradient, ConvWeightGradient, AddBias, BiasGradient,
                 NormMoments, NormAct, NormGradientMeans, NormActGradient, ResidualGradient, Pool,
                 PoolGradient, Activate, ActivateGradient, Combine, JoinChannels, TakeChannels,
                 Broadcast, LayerNorm, LayerNormGradient, Dropout, Marginalise, MarginaliseGradient,
                 Regrid, RegridGradient, MaxPool, MaxPoolGradient, SegmentationLoss,
                 SegmentationLossGradient, RegionLoss, RegionLossGradient, PollErrors,
                 FindThresholds, HeadLoss, HeadLossGradient, AnswerLoss, AnswerLossGradient,
                 AddLoss, AllReduce, Exchange, Wait, CopySlices, Clear, Merge, Update,
                 ResampleImage, ResampleLabels, Blur, LowResolution, MeasurePlanes, ApplyCurve,
                 RestoreMoments, RestoreZeros, Interleave, HideBlocks, AccumulateWindow>;
using Ops = std::vector<Op>;

std::string_view name_of(const Op& op);
/// Of a convolution, done directly; the others count as none.
double flops_of(const Op& op);
/// What it costs, in the arithmetic that takes as long. Those that only given networks have are
/// counted by their bytes; the norms and biases that go with every convolution count as none.
double work_of(const Op& op);
/// These leave out the optional tensors that it lacks.
std::vector<Tensor> reads_of(const Op& op);
std::vector<Tensor> writes_of(const Op& op);
/// Both, each once.
std::vector<Tensor> tensors_of(const Op& op);
/// Of its tensors, each counted once.
std::size_t bytes_of(const Op& op);

}  // namespace voxtrain
