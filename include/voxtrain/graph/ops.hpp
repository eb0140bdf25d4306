// The operations that every device implements. Each lists what it `reads` and what it `writes`; a
// tensor that it changes in place, or adds to, is in both.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "voxtrain/graph/mesh.hpp"
#include "voxtrain/graph/objective.hpp"
#include "voxtrain/graph/tensor.hpp"

namespace voxtrain {

// ---- Convolution. Weights and their gradients are always fp32; a device rounds and lays them out
// as its library needs. A transposed convolution is the same three with their roles exchanged.

struct Convolution {
  Tensor input;
  Tensor weights;
  Tensor output;
  Extent stride{1, 1, 1};
  Extent padding{};
  /// A second input, if there is one, whose channels follow the first's. The two are never joined.
  Tensor skip;
};

/// output (+)= input ∗ weights
struct ConvForward : Convolution {
  static constexpr std::string_view name = "conv forward";
  bool accumulate = false;
  /// The weights never change after the first run, so a device may keep what it makes of them.
  bool frozen = false;

  [[nodiscard]] auto reads() const {
    return std::array{input, weights, skip, accumulate ? output : Tensor()};
  }
  [[nodiscard]] auto writes() const { return std::array{output}; }
};

/// From the gradient in `output`, input (+)= the gradient with respect to the input.
struct ConvDataGradient : Convolution {
  static constexpr std::string_view name = "conv data gradient";
  bool accumulate = false;

  [[nodiscard]] auto reads() const {
    return std::array{output, weights, accumulate ? input : Tensor(), accumulate ? skip : Tensor()};
  }
  [[nodiscard]] auto writes() const { return std::array{input, skip}; }
};

/// From `input` and the gradient in `output`, weights += the gradient with respect to them.
struct ConvWeightGradient : Convolution {
  static constexpr std::string_view name = "conv weight gradient";
  static constexpr bool accumulate = true;

  [[nodiscard]] auto reads() const { return std::array{input, weights, output, skip}; }
  [[nodiscard]] auto writes() const { return std::array{weights}; }
};

/// For a library that takes one input: `op`, or one convolution for each of its two. Their weights
/// are views, whose pitch is still that of the whole filter.
template <class Conv>
std::vector<Conv> with_one_input_each(Conv op) {
  if (!op.skip.exists()) return {op};
  Conv second = op;
  second.input = op.skip;
  second.weights.offset += op.input.channels * sizeof(float);
  second.weights.channels = op.skip.channels;
  op.weights.channels = op.input.channels;
  op.skip = second.skip = {};
  if constexpr (std::is_same_v<Conv, ConvForward>) second.accumulate = true;
  return {op, second};
}

// ---- The other layers. Gradients of parameters are always added to what is there.

struct AddBias {
  static constexpr std::string_view name = "bias";
  Tensor values;
  Tensor bias;

  [[nodiscard]] auto reads() const { return std::array{values, bias}; }
  [[nodiscard]] auto writes() const { return std::array{values}; }
};

struct BiasGradient {
  static constexpr std::string_view name = "bias gradient";
  Tensor gradient;
  Tensor bias_gradient;

  [[nodiscard]] auto reads() const { return std::array{gradient, bias_gradient}; }
  [[nodiscard]] auto writes() const { return std::array{bias_gradient}; }
};

struct Norm {
  static constexpr float epsilon = 1e-5F;
  static constexpr float leak = 0.01F;
  Tensor input;
  Tensor scale;
  Tensor shift;
  Tensor moments;  ///< fp32 [sample][group]{mean, 1 / deviation}, written going forward
  int groups = 1;
  float negative_slope = leak;  ///< 1 for no activation
};

// Each direction is two operations, which meet in a few values for each group. So a pass can put an
// exchange among the ranks between them.

struct NormMoments : Norm {
  static constexpr std::string_view name = "norm moments";

  [[nodiscard]] auto reads() const { return std::array{input}; }
  [[nodiscard]] auto writes() const { return std::array{moments}; }
};

/// Group norm, plus the residual if there is one, then leaky ReLU.
struct NormAct : Norm {
  static constexpr std::string_view name = "norm + activation";
  Tensor output;
  Tensor residual;

  [[nodiscard]] auto reads() const { return std::array{input, scale, shift, moments, residual}; }
  [[nodiscard]] auto writes() const { return std::array{output}; }
};

/// Takes a gradient back through the leaky ReLU after a residual sum, to both of its terms.
struct ResidualGradient {
  static constexpr std::string_view name = "residual gradient";
  Tensor output;
  Tensor gradient;  ///< the output's on entry, the sum's on return
  Tensor residual_gradient;

  [[nodiscard]] auto reads() const { return std::array{output, gradient}; }
  [[nodiscard]] auto writes() const { return std::array{gradient, residual_gradient}; }
};

struct NormGradient : Norm {
  Tensor gradient;  ///< the output's
  Tensor means;     ///< fp32 [sample][group]{of the gradient, of it times the normalised input}
};

struct NormGradientMeans : NormGradient {
  static constexpr std::string_view name = "norm gradient means";
  Tensor scale_gradient;
  Tensor shift_gradient;

  [[nodiscard]] auto reads() const {
    return std::array{input, scale, shift, moments, gradient, scale_gradient, shift_gradient};
  }
  [[nodiscard]] auto writes() const { return std::array{means, scale_gradient, shift_gradient}; }
};

/// Makes `gradient` the input's.
struct NormActGradient : NormGradient {
  static constexpr std::string_view name = "norm + activation gradient";

  [[nodiscard]] auto reads() const {
    return std::array{input, scale, shift, moments, gradient, means};
  }
  [[nodiscard]] auto writes() const { return std::array{gradient}; }
};

struct Pooling {
  Tensor volume;
  Tensor means;  ///< one voxel
};

/// The mean of each channel over all voxels.
struct Pool : Pooling {
  static constexpr std::string_view name = "pool";

  [[nodiscard]] auto reads() const { return std::array{volume}; }
  [[nodiscard]] auto writes() const { return std::array{means}; }
};

struct PoolGradient : Pooling {
  static constexpr std::string_view name = "pool gradient";

  [[nodiscard]] auto reads() const { return std::array{means}; }
  [[nodiscard]] auto writes() const { return std::array{volume}; }
};

// ---- The loss: per sample, mean cross-entropy minus the mean soft Dice of the foreground classes,
// over the voxels that are not ignored. A classifier's is that of one voxel, without Dice.
// The `Objective` can change either part.

struct Segmentation {
  static constexpr float smoothing = 1e-5F;
  Tensor logits;
  Tensor labels;  ///< at full resolution; coarser logits are held to every n-th label
  Tensor sums;    ///< fp32 [sample][class]{overlap, predicted + true volume}, written going forward
  float weight = 1;
  float dice_weight = 1;
  Objective objective;
  Tensor thresholds;  ///< fp32 [sample], if only the hardest errors count
};

/// loss += weight × the sum of the samples' losses
struct SegmentationLoss : Segmentation {
  static constexpr std::string_view name = "loss";
  Tensor loss;

  [[nodiscard]] auto reads() const { return std::array{logits, labels, thresholds, loss}; }
  [[nodiscard]] auto writes() const { return std::array{sums, loss}; }
};

struct SegmentationLossGradient : Segmentation {
  static constexpr std::string_view name = "loss gradient";
  Tensor gradient;

  [[nodiscard]] auto reads() const { return std::array{logits, labels, thresholds, sums}; }
  [[nodiscard]] auto writes() const { return std::array{gradient}; }
};

/// The same for regions that may overlap: each has a sigmoid, and none is the background. A
/// sample's `sums` end with one more pair: its cross-entropy, and how many terms that has.
struct Regions : Segmentation {
  Tensor members;  ///< u8 [label][region]: 1 where the label is part of the region
};

struct RegionLoss : Regions {
  static constexpr std::string_view name = "region loss";
  Tensor loss;

  [[nodiscard]] auto reads() const { return std::array{logits, labels, thresholds, members, loss}; }
  [[nodiscard]] auto writes() const { return std::array{sums, loss}; }
};

struct RegionLossGradient : Regions {
  static constexpr std::string_view name = "region loss gradient";
  Tensor gradient;

  [[nodiscard]] auto reads() const { return std::array{logits, labels, thresholds, sums, members}; }
  [[nodiscard]] auto writes() const { return std::array{gradient}; }
};

/// Comes before a loss that has `thresholds`. There are `members` if that is a loss of regions.
struct FindThresholds : Regions {
  static constexpr std::string_view name = "hardest errors";

  [[nodiscard]] int polled() const {
    return static_cast<int>(std::min<std::int64_t>(logits.voxels(), most_polled_voxels));
  }
  [[nodiscard]] int errors_per_voxel() const { return members.exists() ? logits.channels : 1; }
  [[nodiscard]] auto reads() const { return std::array{logits, labels, members}; }
  [[nodiscard]] auto writes() const { return std::array{thresholds}; }
};

/// A 1×1×1 convolution with a bias, and few enough outputs for a thread to hold a voxel's logits.
struct Head {
  static constexpr int most_outputs = gpu_channel_multiple;
  static constexpr int most_features = 512;
  Tensor features;
  Tensor weights;
  Tensor bias;
};

/// Writes the head's `logits` and takes their loss: that of regions if there are `members`.
struct HeadLoss : Regions {
  static constexpr std::string_view name = "head + loss";
  Head head;
  Tensor loss;

  [[nodiscard]] auto reads() const {
    return std::array{labels, members, head.features, head.weights, head.bias, loss};
  }
  [[nodiscard]] auto writes() const { return std::array{logits, sums, loss}; }
};

struct HeadLossGradient : Regions {
  static constexpr std::string_view name = "head + loss gradient";
  Tensor gradient;  ///< the logits'
  Head head;
  Head gradients;

  [[nodiscard]] auto reads() const {
    return std::array{
        logits,        labels, sums, members, head.features, head.weights, gradients.weights,
        gradients.bias};
  }
  [[nodiscard]] auto writes() const {
    return std::array{gradient, gradients.features, gradients.weights, gradients.bias};
  }
};

// ---- The end of a step.

/// Starts summing `values` over some ranks. Nothing may touch them until the next `Wait`.
struct AllReduce {
  static constexpr std::string_view name = "all-reduce";
  Tensor values;
  Mesh::Axis over = Mesh::Axis::all;

  [[nodiscard]] auto reads() const { return std::array{values}; }
  [[nodiscard]] auto writes() const { return std::array{values}; }
};

/// For every exchange that has been started.
struct Wait {
  static constexpr std::string_view name = "wait";

  static std::array<Tensor, 0> reads() { return {}; }
  static std::array<Tensor, 0> writes() { return {}; }
};

struct Optimiser {
  /// With `muon`, AdamW steps whatever is not among the update's `filters`.
  enum class Kind : std::uint8_t { nesterov, adamw, muon };
  static constexpr float epsilon = 1e-8F;
  /// Muon moves each row of a filter by about this many times the learning rate.
  static constexpr float filter_rate = 10;
  Kind kind = Kind::adamw;
  float momentum = 0.9F;
  float square_momentum = 0.99F;  ///< AdamW's
  float weight_decay = 0;
  float clip_norm = 1;
};

/// What `Update` leaves in its `report`.
struct StepReport {
  float loss = 0;
  float gradient_norm = 0;  ///< before clipping; if it is not finite, the step was skipped
  float updates = 0;        ///< steps not skipped so far
};

/// Clips, steps unless a gradient is not finite, reports, and clears the gradients and the loss.
/// Collective if there are `filters`: each is stepped by one rank, which sends it to the others.
struct Update {
  static constexpr std::string_view name = "update";
  Optimiser optimiser;
  Tensor parameters;
  Tensor gradients;
  Tensor velocity;
  Tensor squares;  ///< AdamW's
  Tensor loss;
  Tensor learning_rate;
  Tensor report;
  std::vector<Tensor> filters;  ///< the parts of `parameters` that Muon steps, in order
  /// The activations'. With bf16, Muon's products may round their operands too.
  DType precision = DType::f32;

  [[nodiscard]] auto reads() const {
    return std::array{parameters, gradients, velocity, squares, loss, learning_rate, report};
  }
  [[nodiscard]] auto writes() const {
    return std::array{parameters, gradients, velocity, squares, loss, report};
  }
};

// ---- Augmentation. It works on planes: an fp32 tensor with one channel and a batch entry for
// each channel of each sample. A plane whose `IntensityChange` asks for no change costs nothing.

struct ChangedPlanes {
  Tensor planes;
  Tensor intensities;  ///< an IntensityChange per plane

  [[nodiscard]] auto reads() const { return std::array{planes, intensities}; }
  [[nodiscard]] auto writes() const { return std::array{planes}; }
};

/// Crop, rotation, scaling and mirroring in one trilinear pass, then noise and brightness.
/// Outside the crop, images are 0.
struct ResampleImage : ChangedPlanes {
  static constexpr std::string_view name = "resample image";
  Tensor crops;       ///< fp16; each sample's entry starts with its [channel][z][y][x] crop
  Tensor geometries;  ///< a SampleGeometry per sample

  [[nodiscard]] auto reads() const { return std::array{intensities, crops, geometries}; }
};

/// Each voxel takes the label with the greatest trilinear weight; outside the crop is background.
struct ResampleLabels {
  static constexpr std::string_view name = "resample labels";
  Tensor crops;
  Tensor geometries;
  Tensor labels;

  [[nodiscard]] auto reads() const { return std::array{crops, geometries}; }
  [[nodiscard]] auto writes() const { return std::array{labels}; }
};

/// A Gaussian cut off at three deviations; the edge voxels repeat.
struct Blur : ChangedPlanes {
  static constexpr std::string_view name = "blur";
};

/// Nearest-neighbour down, then trilinear up.
struct LowResolution : ChangedPlanes {
  static constexpr std::string_view name = "low resolution";
};

/// Contrast keeps the plane's mean and range; gamma keeps its mean and deviation.
struct ApplyCurve : ChangedPlanes {
  static constexpr std::string_view name = "contrast or gamma";
  enum class Curve : std::uint8_t { contrast, gamma, inverted_gamma };
  Curve curve = Curve::contrast;
};

/// What the crop resamples to exactly zero becomes zero again, after the changes of intensity.
struct RestoreZeros : ResampleImage {
  static constexpr std::string_view name = "restore zeros";

  [[nodiscard]] auto reads() const { return std::array{planes, intensities, crops, geometries}; }
};

/// Planes become the network's channels-last input.
struct Interleave {
  static constexpr std::string_view name = "interleave";
  Tensor planes;
  Tensor output;

  [[nodiscard]] auto reads() const { return std::array{planes}; }
  [[nodiscard]] auto writes() const { return std::array{output}; }
};

// ---- Prediction.

/// canvas += Gaussian × softmax(logits), for one window. The canvas is a ring of as many slices as
/// the patch is deep: slice z of the volume is entry z % depth, laid out [class][y][x].
struct AccumulateWindow {
  static constexpr std::string_view name = "accumulate window";
  Tensor logits;
  Tensor placement;  ///< a WindowPlacement
  Tensor canvas;
  bool regions = false;  ///< a sigmoid for each, instead of the softmax

  [[nodiscard]] auto reads() const { return std::array{logits, placement, canvas}; }
  [[nodiscard]] auto writes() const { return std::array{canvas}; }
};

using Op = std::variant<ConvForward, ConvDataGradient, ConvWeightGradient, AddBias, BiasGradient,
                        NormMoments, NormAct, NormGradientMeans, NormActGradient, ResidualGradient,
                        Pool, PoolGradient, SegmentationLoss, SegmentationLossGradient, RegionLoss,
                        RegionLossGradient, FindThresholds, HeadLoss, HeadLossGradient, AllReduce,
                        Wait, Update, ResampleImage, ResampleLabels, Blur, LowResolution,
                        ApplyCurve, RestoreZeros, Interleave, AccumulateWindow>;
using Ops = std::vector<Op>;

std::string_view name_of(const Op& op);
/// Of a convolution, done directly; the others count as none.
double flops_of(const Op& op);
/// These leave out the optional tensors that it lacks.
std::vector<Tensor> reads_of(const Op& op);
std::vector<Tensor> writes_of(const Op& op);
/// Both, each once.
std::vector<Tensor> tensors_of(const Op& op);
/// Of its tensors, each counted once.
std::size_t bytes_of(const Op& op);

}  // namespace voxtrain
