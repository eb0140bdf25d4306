#include "voxtrain/graph/layers.hpp"

#include <cmath>

#include "voxtrain/base/error.hpp"

namespace voxtrain {

Tensor Layers::convolve(const std::string& name, const Tensor& input, int channels,
                        const Extent& kernel, const Extent& stride, const Tensor& skip) {
  require(!skip.exists() || skip.extent == input.extent, "cannot join tensors of ",
          show(input.extent), " and ", show(skip.extent));
  Extent padding{};
  Extent extent{};
  for (int axis = 0; axis < 3; ++axis) {
    padding[axis] = kernel[axis] / 2;
    extent[axis] = divide_up(input.extent[axis], stride[axis]);
  }
  const Tensor output = graph_.activation(input.batch, extent, channels);
  const Tensor weights =
      filter(name, channels, kernel, input.channels + (skip.exists() ? skip.channels : 0));
  ops_.emplace_back(ConvForward{{input, weights, output, stride, padding, skip}});
  return output;
}

Tensor Layers::upsample(const std::string& name, const Tensor& input, int channels,
                        const Extent& stride) {
  Extent extent = input.extent;
  for (int axis = 0; axis < 3; ++axis) extent[axis] *= stride[axis];
  const Tensor output = graph_.activation(input.batch, extent, channels);
  const Tensor weights = filter(name, input.channels, stride, channels);
  ops_.emplace_back(
      ConvDataGradient{{.input = output, .weights = weights, .output = input, .stride = stride}});
  return output;
}

Tensor Layers::add_bias(const std::string& name, const Tensor& values) {
  ops_.emplace_back(AddBias{values, per_channel(name + ".bias", values.channels, 0)});
  return values;
}

Tensor Layers::norm(const std::string& name, const Tensor& input, int groups) {
  const Tensor output = norm_act(name, input, groups);
  std::get<NormAct>(ops_.back()).negative_slope = 1;
  return output;
}

Tensor Layers::norm_act(const std::string& name, const Tensor& input, int groups,
                        const Tensor& residual) {
  require(input.channels % groups == 0, name, ": ", groups, " groups do not divide ",
          input.channels, " channels");
  const Norm norm{
      .input = input,
      .scale = per_channel(name + ".weight", input.channels, 1),
      .shift = per_channel(name + ".bias", input.channels, 0),
      .moments = graph_.array(DType::f32, input.batch * groups * 2, Lifetime::transient),
      .groups = groups};
  const Tensor output = graph_.like(input);
  ops_.emplace_back(NormMoments{norm});
  ops_.emplace_back(NormAct{norm, output, residual});
  return output;
}

Tensor Layers::pool(const Tensor& volume) {
  const Tensor means = graph_.activation(volume.batch, {1, 1, 1}, volume.channels);
  ops_.emplace_back(Pool{{volume, means}});
  return means;
}

void Layers::add_loss(Regions form, const Tensor& total) {
  const int samples = form.logits.batch;
  const int outputs = form.logits.channels;
  const bool has_regions = form.members.exists();
  form.sums = graph_.array(DType::f32, samples * (outputs + 1) * 2, Lifetime::transient);
  if (form.objective.hardest_share < 1) {
    form.thresholds = graph_.array(DType::f32, samples, Lifetime::transient);
    PollErrors poll{form, {}, {form.logits.extent}};
    poll.errors = graph_.planes(DType::f32, samples, {1, poll.polled(), poll.errors_per_voxel()},
                                Lifetime::transient);
    ops_.insert(ops_.end(),
                {poll, FindThresholds{poll.errors, form.thresholds, form.objective.hardest_share}});
  }
  ops_.push_back(has_regions ? Op(RegionLoss{form}) : SegmentationLoss{form});
  ops_.emplace_back(AddLoss{form.sums, total, samples, outputs, has_regions ? 0 : 1, form.weight,
                            form.dice_weight, form.objective});
}

void Layers::add_answer_loss(Answers form, const Tensor& total) {
  const int samples = form.logits.batch;
  form.sums = graph_.array(DType::f32, 2 * samples, Lifetime::transient);
  ops_.emplace_back(AnswerLoss{form});
  ops_.emplace_back(AddLoss{
      .sums = form.sums, .loss = total, .samples = samples, .outputs = 0, .weight = form.weight});
}

Tensor Layers::filter(const std::string& name, int outputs, const Extent& kernel, int inputs) {
  const float he_deviation = std::sqrt(2.0F / static_cast<float>(voxels(kernel) * inputs));
  return parameters_.add(
      graph_, {.name = name + ".weight",
               .values = {.batch = outputs, .extent = kernel, .channels = inputs, .pitch = inputs},
               .is_filter = true,
               .initial_deviation = he_deviation});
}

Tensor Layers::per_channel(const std::string& name, int channels, float initial) {
  return parameters_.add(
      graph_,
      {.name = name, .values = {.channels = channels, .pitch = channels}, .initial_mean = initial});
}

}  // namespace voxtrain
