#include "split_convolutions.hpp"

namespace voxtrain {

bool ConvolutionSplitter::takes(const Convolution& op) const {
  const int axis = split_.axis;
  const int stride = op.stride[axis];
  const int outputs = op.output.extent[axis];
  const bool stays_inside = op.padding[axis] == 0 && op.span(axis) <= stride;
  const bool reaches_one = op.padding[axis] == 1 && op.weights.extent[axis] == 3 &&
                           op.dilation[axis] == 1 && stride <= 2;
  return split_.cuts(op.output.extent) && op.input.extent[axis] == stride * outputs &&
         (stride == 1 || outputs % split_.units == 0) && (stays_inside || reaches_one);
}

template <class Conv>
Conv ConvolutionSplitter::own(Conv op) {
  for (Tensor* tensor : {&op.input, &op.skip, &op.output}) *tensor = program_.own(*tensor);
  return op;
}

std::vector<PartProgram::Side> ConvolutionSplitter::sides_of(const Convolution& op,
                                                             bool reversed) const {
  // With a stride, the last output's taps end inside its own part.
  const bool reaches_both_ways = op.stride[split_.axis] == 1;
  std::vector<Side> sides;
  if (split_.part > 0 && (reaches_both_ways || !reversed)) sides.push_back(PartProgram::low);
  if (split_.part + 1 < split_.parts && (reaches_both_ways || reversed))
    sides.push_back(PartProgram::high);
  return sides;
}

Convolution ConvolutionSplitter::flattened(const Convolution& op, const Tensor& input,
                                           const Tensor& skip, const Tensor& plane,
                                           const Tensor& output) const {
  Convolution flat{input, plane, output, op.stride, op.padding, skip, op.dilation, op.groups};
  flat.stride[split_.axis] = 1;
  flat.padding[split_.axis] = 0;
  // A single slice lies in memory alike along any axis, and devices have kernels for the first.
  for (Extent* triple : {&flat.input.extent, &flat.skip.extent, &flat.weights.extent,
                         &flat.output.extent, &flat.stride, &flat.padding, &flat.dilation})
    std::rotate(triple->begin(), triple->begin() + split_.axis, triple->begin() + split_.axis + 1);
  return flat;
}

Tensor ConvolutionSplitter::slice_like(Tensor form) {
  form.extent[split_.axis] = 1;
  return form.exists() ? graph_.like(form) : Tensor();
}

Tensor ConvolutionSplitter::plane_of(const Tensor& filter, Side side) {
  const Tensor plane = slice_like(filter);
  program_.emit(CopySlices{filter, {split_.axis, side == PartProgram::low ? 0 : 2, 1}, plane});
  return plane;
}

void ConvolutionSplitter::add_to_edge(const Tensor& slice, const Tensor& part, Side side) {
  if (!part.exists()) return;
  const int edge = side == PartProgram::low ? 0 : part.extent[split_.axis] - 1;
  program_.emit(CopySlices{slice, {split_.axis, 0, 1}, part, edge, true});
}

void ConvolutionSplitter::operator()(const ConvForward& op) {
  const ConvForward part = own(op);
  if (op.padding[split_.axis] == 0) return program_.emit(part);
  const auto inputs = program_.border_of(op.input).halos;
  const auto skips = program_.border_of(op.skip).halos;
  program_.emit(part);
  program_.wait();
  for (const Side side : sides_of(op, false)) {
    const Tensor added = slice_like(op.output);
    program_.emit(
        ConvForward{flattened(op, inputs[side], skips[side], plane_of(op.weights, side), added),
                    false, op.frozen});
    add_to_edge(added, part.output, side);
  }
}

void ConvolutionSplitter::operator()(const ConvDataGradient& op) {
  const ConvDataGradient part = own(op);
  if (op.padding[split_.axis] == 0) return program_.emit(part);
  const auto outputs = program_.border_of(op.output).halos;
  program_.emit(part);
  program_.wait();
  for (const Side side : sides_of(op, true)) {
    const Tensor input = slice_like(op.input);
    const Tensor skip = slice_like(op.skip);
    const Tensor plane =
        plane_of(op.weights, side == PartProgram::low ? PartProgram::high : PartProgram::low);
    program_.emit(ConvDataGradient{flattened(op, input, skip, plane, outputs[side])});
    add_to_edge(input, part.input, side);
    add_to_edge(skip, part.skip, side);
  }
}

void ConvolutionSplitter::operator()(const ConvWeightGradient& op) {
  if (op.padding[split_.axis] == 0) return program_.emit(own(op));
  // The inputs' halos are there from the way forward. The output's are for the data gradient.
  const auto inputs = program_.border_of(op.input).halos;
  const auto skips = program_.border_of(op.skip).halos;
  const auto outputs = program_.border_of(op.output).edges;
  program_.emit(own(op));
  program_.wait();
  for (const Side side : sides_of(op, false)) {
    const Tensor plane = slice_like(op.weights);
    program_.emit(Clear{plane});
    program_.emit(
        ConvWeightGradient{flattened(op, inputs[side], skips[side], plane, outputs[side])});
    add_to_edge(plane, op.weights, side);
  }
}

}  // namespace voxtrain
