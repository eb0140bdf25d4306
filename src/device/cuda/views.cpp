#include "views.hpp"

#include <bit>

namespace voxtrain::cuda {
namespace {

constexpr int tile_channels = 64;

Tensor with_channels(Tensor tensor, int channels) {
  tensor.channels = tensor.pitch = channels;
  return tensor;
}

FilterView unchanged_filter(const ConvProblem& problem) {
  return {.kernel = problem.weights.extent,
          .outputs = problem.output.pitch,
          .inputs = problem.input.pitch};
}

/// Along x, takes `input_fold` voxels of the input as one, and `output_fold` of the output.
std::optional<View> folded(View view, int input_fold, int output_fold) {
  ConvProblem& seen = view.seen;
  const int stride = seen.stride[2];
  const int padding = seen.padding[2];
  if (seen.input.extent[2] % input_fold != 0 || seen.output.extent[2] % output_fold != 0 ||
      stride * output_fold % input_fold != 0)
    return std::nullopt;
  FilterView filter = view.filter.value_or(unchanged_filter(seen));

  seen.input = with_channels(seen.input, seen.input.pitch * input_fold);
  seen.output = with_channels(seen.output, seen.output.pitch * output_fold);
  const int inputs = seen.input.extent[2] /= input_fold;
  const int outputs = seen.output.extent[2] /= output_fold;
  seen.stride[2] = stride * output_fold / input_fold;
  seen.padding[2] = divide_up(padding, input_fold);
  filter.fold = {input_fold, output_fold, stride, padding - input_fold * seen.padding[2]};
  const int reach = stride * (output_fold - 1) + filter.kernel[2] - filter.fold.shift;
  // Both ends are padded alike, so empty taps may have to use up the far end's.
  const int room = inputs + 2 * seen.padding[2] - (outputs - 1) * seen.stride[2];
  seen.weights.extent[2] = std::max(divide_up(reach, input_fold), room - seen.stride[2] + 1);
  if (seen.weights.extent[2] > room) return std::nullopt;

  view.name = concat(view.filter || view.unpadded_pitch ? view.name + '-' : "", "folded-",
                     input_fold, '-', output_fold);
  view.filter = filter;
  return view;
}

/// The gradient at `stride m + phase` sums the output's at `m + u`, each by the tap
/// `phase + padding - stride u`. That is a forward convolution over u, to a channel for each phase.
View turned(const ConvProblem& problem) {
  View view{.name = "turned", .seen = problem};
  ConvProblem& seen = view.seen;
  seen.direction = Direction::forward;
  seen.stride = {1, 1, 1};
  seen.input = problem.output;
  seen.output =
      with_channels(problem.input, problem.input.pitch * static_cast<int>(voxels(problem.stride)));
  Extent first_tap{};
  Extent margin{};
  for (int axis = 0; axis < 3; ++axis) {
    const int stride = problem.stride[axis];
    const int before = (problem.weights.extent[axis] - 1 - problem.padding[axis]) / stride;
    const int after = (stride - 1 + problem.padding[axis]) / stride;
    seen.weights.extent[axis] = before + 1 + after;
    seen.padding[axis] = std::max(before, after);
    seen.output.extent[axis] = seen.input.extent[axis] + 2 * seen.padding[axis] - before - after;
    first_tap[axis] = problem.padding[axis] + stride * before;
    margin[axis] = seen.padding[axis] - before;
  }
  view.filter = unchanged_filter(seen);
  view.filter->is_turned = true;
  view.filter->phases = problem.stride;
  view.filter->first_tap = first_tap;
  if (voxels(problem.stride) > 1 || seen.output.extent != problem.input.extent ||
      margin != Extent{}) {
    view.name = "shuffled";
    view.shuffled_margin = margin;
    seen.accumulate = false;
  }
  return view;
}

/// The first layer's few channels are mostly padding.
std::optional<View> unpadded(const ConvProblem& problem) {
  const auto pitch = static_cast<int>(std::bit_ceil(static_cast<unsigned>(problem.input.channels)));
  if (pitch >= pack_channels || problem.direction == Direction::data_gradient) return std::nullopt;
  View view{.name = "unpadded", .seen = problem, .unpadded_pitch = pitch};
  view.seen.input = with_channels(problem.input, pitch);
  return folded(view, pack_channels / pitch, pack_channels / pitch);
}

/// Three taps about a voxel, or taps that do not overlap: those for which views have been tested.
bool has_usual_taps(const ConvProblem& problem) {
  return problem.is_plain() && std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) {
           const int taps = problem.weights.extent[axis];
           const int stride = problem.stride[axis];
           return stride <= 2 &&
                  (problem.padding[axis] == 0 ? taps <= stride
                                              : taps == 3 && problem.padding[axis] == 1);
         });
}

}  // namespace

std::vector<View> views_of(const ConvProblem& problem) {
  const View plain{.seen = problem};
  std::vector views{plain};
  const auto add = [&](const std::optional<View>& view) {
    if (view) views.push_back(*view);
  };
  const Extent& kernel = problem.weights.extent;
  // Only tensor cores have arithmetic to spare, and a pointwise layer waits for memory.
  if (problem.input.type != DType::bf16 || voxels(kernel) == 1 || !has_usual_taps(problem) ||
      std::min(problem.input.pitch, problem.output.pitch) > tile_channels)
    return views;

  add(unpadded(problem));
  const bool turns = problem.direction == Direction::data_gradient;
  const View base = turns ? turned(problem) : plain;
  if (turns) add(base);
  if (voxels(problem.stride) > 1) {
    if (problem.stride[2] > 1) add(folded(plain, problem.stride[2], 1));
    return views;
  }
  // Each weight's gradient is then a sum of bf16 parts, which may cancel. Short rows gain nothing
  // to make up for that.
  if (problem.direction == Direction::weight_gradient && problem.output.extent[2] < 8) return views;
  for (const int fold : {2, 4}) {
    if (base.shuffled_margin || fold * base.seen.output.pitch > 2 * tile_channels) break;
    // For an H100, cuDNN has no tensor-core plan for some short rows of more than a tile's
    // channels.
    if (fold * base.seen.output.pitch <= tile_channels || base.seen.output.extent[2] >= 16 * fold)
      add(folded(base, 1, fold));
    if (fold * base.seen.input.pitch <= 2 * tile_channels &&
        std::min(problem.input.pitch, problem.output.pitch) < tile_channels)
      add(folded(base, fold, fold));
  }
  return views;
}

}  // namespace voxtrain::cuda
