#include "voxtrain/net/unet.hpp"

#include <algorithm>

namespace voxtrain {
namespace {

/// Twice convolution, instance norm and leaky ReLU. The norm would cancel a bias, so there is none.
Tensor double_block(Layers& layers, const std::string& name, Tensor x, const Stage& stage,
                    const Extent& stride) {
  x = layers.convolve(name + ".0.conv", x, stage.channels, stage.kernel, stride);
  x = layers.norm_act(name + ".0.norm", x, stage.channels);
  x = layers.convolve(name + ".1.conv", x, stage.channels, stage.kernel);
  return layers.norm_act(name + ".1.norm", x, stage.channels);
}

}  // namespace

std::vector<Tensor> unet(Layers& layers, const NetworkPlan& plan, const Tensor& input,
                         bool deep_supervision) {
  constexpr Extent one{1, 1, 1};
  const auto depth = static_cast<int>(plan.stages.size());

  std::vector<Tensor> skips;
  Tensor x = input;
  for (const Stage& stage : plan.stages) {
    x = double_block(layers, concat("encoder.", skips.size()), x, stage, stage.stride);
    skips.push_back(x);
  }

  std::vector<Tensor> logits;
  for (int level = depth - 2; level >= 0; --level) {
    const Stage& stage = plan.stages[level];
    const std::string name = concat("decoder.", level);
    x = layers.upsample(name + ".up", x, stage.channels, plan.stages[level + 1].stride);
    x = layers.concat(layers.add_bias(name + ".up", x), skips[level]);
    x = double_block(layers, name, x, stage, one);
    if (level == 0 || (deep_supervision && level < depth - 2)) {
      const std::string head = concat("head.", level);
      logits.push_back(layers.add_bias(head, layers.convolve(head, x, plan.classes, one)));
    }
  }
  std::ranges::reverse(logits);
  return logits;
}

}  // namespace voxtrain
