// What each operation becomes in one part of a sample.
#include <concepts>
#include <utility>

#include "split_convolutions.hpp"
#include "split_windows.hpp"

namespace voxtrain {
namespace {

class Splitter {
 public:
  Splitter(Graph& graph, const Split& split, PartProgram& program)
      : graph_(graph),
        split_(split),
        program_(program),
        convolutions_(graph, split, program),
        windows_(split, program) {}

  void operator()(const std::derived_from<Convolution> auto& op) {
    convolutions_.takes(op) ? convolutions_(op) : windows_(op);
  }
  void operator()(const std::derived_from<Window> auto& op) { windows_(op); }
  void operator()(std::derived_from<Voxelwise> auto op) {
    if constexpr (requires { op.place; }) op.place.start = split_.box_of(op.input.extent).start;
    emit_own(op, {&op.input, &op.other, &op.output});
  }

  void operator()(AddBias op) { emit_own(op, {&op.values}); }

  void operator()(BiasGradient op) {
    count_once(op.gradient, {&op.bias_gradient});
    emit_own(op, {&op.gradient});
  }

  void operator()(NormMoments op) {
    emit_reduction(op, op.input, {&op.input}, op.moments, Merge::Rule::moments);
  }

  void operator()(NormAct op) { emit_own(op, {&op.input, &op.output, &op.residual}); }

  void operator()(NormGradientMeans op) {
    count_once(op.input, {&op.scale_gradient, &op.shift_gradient});
    emit_reduction(op, op.input, {&op.input, &op.gradient}, op.means, Merge::Rule::mean);
  }

  void operator()(NormActGradient op) { emit_own(op, {&op.input, &op.gradient}); }

  void operator()(ResidualGradient op) {
    emit_own(op, {&op.output, &op.gradient, &op.residual_gradient});
  }

  void operator()(const Pool& op) {
    program_.emit(Pool{{program_.gathered(op.volume), op.means, op.is_sum}});
  }

  void operator()(const PoolGradient& op) {
    if (!split_.cuts(op.volume.extent)) return program_.emit(op);
    const Tensor whole = graph_.like(op.volume);
    program_.emit(PoolGradient{{whole, op.means, op.is_sum}});
    program_.emit(
        CopySlices{whole, split_.slices_of(whole.extent, split_.part), program_.own(op.volume)});
  }

  // ---- The loss.

  void operator()(SegmentationLoss op) { emit_loss(op, op.sums); }
  void operator()(RegionLoss op) { emit_loss(op, op.sums); }

  void operator()(AnswerLoss op) { emit_loss(op, op.sums); }
  void operator()(HeadLoss op) {
    own({&op.head.features});
    emit_loss(op, op.sums);
  }

  void operator()(PollErrors op) {
    op.place.start = split_.box_of(op.logits.extent).start;
    emit_loss(op, op.errors);
  }

  void operator()(const SegmentationLossGradient& op) { emit_loss_gradient(op); }
  void operator()(const RegionLossGradient& op) { emit_loss_gradient(op); }

  void operator()(const AnswerLossGradient& op) { emit_loss_gradient(op); }
  void operator()(HeadLossGradient op) {
    count_once(op.logits, {&op.gradients.weights, &op.gradients.bias});
    own({&op.head.features, &op.gradients.features});
    emit_loss_gradient(op);
  }

  void operator()(const AddLoss& op) {
    if (split_.part == 0) program_.emit(op);
  }

  // ---- Around the network.

  void operator()(const std::derived_from<ChangedPlanes> auto& op) {
    program_.emit(with_margin(op));
  }

  void operator()(const MeasurePlanes& op) {
    MeasurePlanes part = with_margin(op);
    part.counted = inside_margin(op.planes);
    program_.emit_merged(part, op.planes.extent, part.statistics, Merge::Rule::statistics);
  }

  void operator()(ResampleLabels op) {
    op.start = split_.box_of(op.labels.extent).start;
    emit_own(op, {&op.labels});
  }

  void operator()(const Interleave& op) {
    Tensor planes = program_.own(op.planes, split_.margin);
    if (split_.margin > 0) {
      const Tensor inside = graph_.like(split_.own(op.planes));
      program_.emit(CopySlices{std::exchange(planes, inside), inside_margin(op.planes), inside});
    }
    program_.emit(Interleave{planes, program_.own(op.output)});
  }

  void operator()(HideBlocks op) {
    op.place.start = split_.box_of(op.input.extent).start;
    emit_own(op, {&op.input, &op.labels});
  }
  /// The other parts' canvases stay empty.
  void operator()(AccumulateWindow op) {
    op.logits = program_.gathered(op.logits, true);
    if (split_.part == 0) program_.emit(op);
  }

  // ---- These have no voxels.

  void operator()(const FindThresholds& op) { program_.emit(op); }
  void operator()(const Clear& op) { program_.emit(op); }
  void operator()(const AllReduce& op) { program_.emit(op); }
  void operator()(const Wait& op) { program_.emit(op); }
  void operator()(const Update& op) { program_.emit(op); }

  template <class Known>
    requires std::same_as<Known, Exchange> || std::same_as<Known, CopySlices> ||
             std::same_as<Known, Merge>
  void operator()(const Known& /*op*/) {
    fail("a program cannot be split twice");
  }

 private:
  using Tensors = std::initializer_list<Tensor*>;

  void own(Tensors tensors) {
    for (Tensor* tensor : tensors) *tensor = program_.own(*tensor);
  }

  /// `tensors` are members of `op`.
  void emit_own(const auto& op, Tensors tensors) {
    own(tensors);
    program_.emit(op);
  }

  /// `op` reduces the voxels of `over` to its `result`.
  void emit_reduction(auto& op, const Tensor& over, Tensors tensors, Tensor& result,
                      Merge::Rule rule) {
    if (!split_.cuts(over.extent)) return program_.emit(op);
    const Extent whole = over.extent;
    own(tensors);
    program_.emit_merged(op, whole, result, rule);
  }

  /// Where every part has all the voxels of `over`, only the first adds to the `gradients`.
  void count_once(const Tensor& over, Tensors gradients) {
    if (split_.cuts(over.extent) || split_.part == 0) return;
    for (Tensor* gradient : gradients) {
      if (gradient->exists()) *gradient = graph_.like(*gradient);
    }
  }

  void emit_loss(auto& op, Tensor& result) {
    if (!split_.cuts(op.logits.extent)) op.labels = program_.gathered(op.labels);
    emit_reduction(op, op.logits, {&op.logits, &op.labels}, result, Merge::Rule::sum);
  }

  void emit_loss_gradient(auto op) {
    op.labels =
        split_.cuts(op.logits.extent) ? program_.own(op.labels) : program_.gathered(op.labels);
    emit_own(op, {&op.logits, &op.gradient});
  }

  template <class Known>
  Known with_margin(Known op) {
    op.place.start = split_.box_of(op.planes.extent, split_.margin).start;
    op.planes = program_.own(op.planes, split_.margin);
    return op;
  }

  [[nodiscard]] Slices inside_margin(const Tensor& planes) const {
    Slices slices = split_.slices_of(planes.extent, split_.part);
    slices.first -= split_.box_of(planes.extent, split_.margin).start[split_.axis];
    return slices;
  }

  Graph& graph_;
  const Split& split_;
  PartProgram& program_;
  ConvolutionSplitter convolutions_;
  WindowSplitter windows_;
};

}  // namespace

Ops with_split(Graph& graph, const Ops& ops, const Split& split) {
  if (split.parts == 1) return ops;
  PartProgram program(graph, split);
  Splitter splitter(graph, split, program);
  for (const Op& op : ops) {
    std::visit(splitter, op);
    for (const Tensor& changed : writes_of(op)) program.forget(changed);
  }
  return std::move(program).finish();
}

}  // namespace voxtrain
