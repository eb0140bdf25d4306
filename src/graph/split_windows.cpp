#include "split_windows.hpp"

#include <algorithm>

namespace voxtrain {
namespace {

int reach_of_window(int span, int padding) {
  return std::max(std::abs(padding), std::abs(span - 1 - padding));
}

}  // namespace

Windowed windows_of(Convolution& op, int axis) {
  Windowed windows{
      {&op.input}, {&op.output}, op.stride[axis], reach_of_window(op.span(axis), op.padding[axis])};
  if (op.skip.exists()) windows.fine.push_back(&op.skip);
  return windows;
}

Windowed windows_of(Regridding& op, int axis) {
  const int stride = op.stride[axis];
  if (!op.upsamples())
    return {{&op.input}, {&op.output}, stride, reach_of_window(op.kernel[axis], op.padding[axis])};
  Windowed windows{{&op.output}, {&op.input}, stride};
  if (op.rule != Regridding::Rule::linear_between_corners)
    windows.reach = op.rule == Regridding::Rule::linear ? stride : 0;
  return windows;
}

Windowed windows_of(MaxPooling& op, int axis) {
  return {{&op.input},
          {&op.output, &op.winners},
          op.stride[axis],
          reach_of_window(op.kernel[axis], op.padding[axis])};
}

WindowSplitter::Stretch WindowSplitter::stretch_of(const Windowed& op, bool fills_fine,
                                                   int part) const {
  const int axis = split_.axis;
  const Extent& filled = (fills_fine ? op.fine : op.coarse).front()->extent;
  const int fine = op.fine.front()->extent[axis];
  const int coarse = op.coarse.front()->extent[axis];
  const Stretch all{{axis, 0, fine}, {axis, 0, coarse}};
  if (!op.reach || !split_.cuts(filled)) return all;

  // The stretch's grids differ as the whole ones do, so the operation needs no other padding.
  const int surplus = fine - op.stride * coarse;
  const int margin = divide_up(*op.reach + std::max(-surplus, 0), op.stride);
  const Slices own = split_.slices_of(filled, part);
  const int scale = fills_fine ? op.stride : 1;
  const int first = std::clamp(own.first / scale - margin, 0, coarse - 1);
  const int count = std::min(divide_up(own.first + own.count, scale) + margin, coarse) - first;
  if (op.stride * count + surplus < 1) return all;
  return {{axis, op.stride * first, op.stride * count + surplus}, {axis, first, count}};
}

Tensor WindowSplitter::read(const Tensor& whole, const PartProgram::Wants& wants) {
  bool all_want_all = true;
  bool all_want_own = split_.cuts(whole.extent);
  for (int part = 0; part < split_.parts; ++part) {
    const Slices own = split_.slices_of(whole.extent, part);
    all_want_all = all_want_all && wants(part).count == whole.extent[split_.axis];
    all_want_own = all_want_own && wants(part).first == own.first && wants(part).count == own.count;
  }
  if (all_want_all) return program_.gathered(whole);
  return all_want_own ? program_.own(whole) : program_.fetched(whole, wants);
}

Ops WindowSplitter::surround(const Windowed& op, const std::vector<Tensor>& written,
                             bool accumulate) {
  const bool fills_fine = op.fine.front()->buffer == written.front().buffer;
  std::vector<Stretch> stretches(split_.parts);
  for (int part = 0; part < split_.parts; ++part)
    stretches[part] = stretch_of(op, fills_fine, part);
  for (Tensor* tensor : fills_fine ? op.coarse : op.fine)
    *tensor = read(*tensor, [&](int part) {
      return fills_fine ? stretches[part].coarse : stretches[part].fine;
    });

  const Slices worked = fills_fine ? stretches[split_.part].fine : stretches[split_.part].coarse;
  Ops endings;
  for (Tensor* tensor : fills_fine ? op.fine : op.coarse) {
    const Box box = split_.box_of(tensor->extent);
    const Slices kept{split_.axis, box.start[split_.axis] - worked.first, box.extent[split_.axis]};
    const Tensor own = program_.own(*tensor);
    if (kept.count == worked.count && !accumulate) {
      *tensor = own;
    } else {
      *tensor = program_.slices_like(own, worked.count);
      endings.emplace_back(CopySlices{*tensor, kept, own, 0, accumulate});
    }
  }
  return endings;
}

void WindowSplitter::operator()(ConvWeightGradient op) {
  const Windowed windows = windows_of(op, split_.axis);
  std::vector<Stretch> stretches(split_.parts);
  for (int part = 0; part < split_.parts; ++part)
    stretches[part] = stretch_of(windows, false, part);
  for (Tensor* input : windows.fine)
    *input = read(*input, [&](int part) { return stretches[part].fine; });
  if (!split_.cuts(op.output.extent)) {
    // It must count once, so the parts take turns.
    if (whole_filters_++ % split_.parts == split_.part) program_.emit(op);
    return;
  }
  const Slices worked = stretches[split_.part].coarse;
  const Slices own = split_.slices_of(op.output.extent, split_.part);
  op.output = program_.own(op.output);
  if (worked.count > own.count) {
    const Tensor padded = program_.slices_like(op.output, worked.count);
    program_.emit(Clear{padded});
    program_.emit(CopySlices{std::exchange(op.output, padded),
                             {split_.axis, 0, own.count},
                             padded,
                             own.first - worked.first});
  }
  program_.emit(op);
}

}  // namespace voxtrain
