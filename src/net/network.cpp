// The three networks, from the same blocks. A norm would cancel a bias, so only the layers that
// none follows have one.
#include "voxtrain/net/network.hpp"

#include <numeric>

namespace voxtrain {
namespace {

constexpr Extent one{1, 1, 1};

class Builder {
 public:
  Builder(Layers& layers, const NetworkPlan& plan) : layers_(layers), plan_(plan) {}

  /// The output of each stage.
  std::vector<Tensor> encode(Tensor x) {
    if (is_residual()) x = block("stem", x, plan_.stages.front(), one);
    std::vector<Tensor> outputs;
    for (const Stage& stage : plan_.stages) {
      for (int i = 0; i < stage.blocks; ++i) {
        const std::string name = concat("encoder.", outputs.size(), '.', i);
        const Extent& stride = i == 0 ? stage.stride : one;
        x = is_residual() ? residual_block(name, x, stage, stride) : block(name, x, stage, stride);
      }
      outputs.push_back(x);
    }
    return outputs;
  }

  std::vector<Tensor> decode(const std::vector<Tensor>& skips, bool deep_supervision) {
    const auto depth = static_cast<int>(skips.size());
    std::vector<Tensor> logits;
    Tensor x = skips.back();
    for (int level = depth - 2; level >= 0; --level) {
      const Stage& stage = plan_.stages[level];
      const std::string name = concat("decoder.", level);
      x = layers_.upsample(name + ".up", x, stage.channels, plan_.stages[level + 1].stride);
      x = layers_.convolve(name + ".0.conv", layers_.add_bias(name + ".up", x), stage.channels,
                           stage.kernel, one, skips[level]);
      x = layers_.norm_act(name + ".0.norm", x, groups(stage));
      if (!is_residual() && !plan_.is_lean) x = block(name + ".1", x, stage, one);
      if (level == 0 || (deep_supervision && level < depth - 2))
        logits.insert(logits.begin(), head(concat("head.", level), x));
    }
    return logits;
  }

  Tensor head(const std::string& name, const Tensor& x) {
    return layers_.add_bias(name, layers_.convolve(name, x, plan_.classes, one));
  }

 private:
  [[nodiscard]] bool is_residual() const { return plan_.traits().is_residual; }

  /// Instance norm would take each channel's mean out, and that is all that pooling keeps.
  [[nodiscard]] int groups(const Stage& stage) const {
    return plan_.has_decoder() && !plan_.traits().sees_whole_scans() ? stage.channels
                                                                     : std::gcd(stage.channels, 4);
  }

  /// Convolution, norm and leaky ReLU.
  Tensor block(const std::string& name, const Tensor& x, const Stage& stage, const Extent& stride,
               const Tensor& residual = {}) {
    const Tensor y = layers_.convolve(name + ".conv", x, stage.channels, stage.kernel, stride);
    return layers_.norm_act(name + ".norm", y, groups(stage), residual);
  }

  Tensor residual_block(const std::string& name, const Tensor& x, const Stage& stage,
                        const Extent& stride) {
    Tensor skip = x;
    if (stride != one || x.channels != stage.channels) {
      Extent kernel = one;
      for (int axis = 0; axis < 3 && plan_.pools_skips; ++axis) kernel[axis] = 2 * stride[axis] - 1;
      skip = layers_.convolve(name + ".skip.conv", x, stage.channels, kernel, stride);
      if (!plan_.pools_skips || x.channels != stage.channels)
        skip = layers_.norm(name + ".skip.norm", skip, groups(stage));
    }
    return block(name + ".1", block(name + ".0", x, stage, stride), stage, one, skip);
  }

  Layers& layers_;
  const NetworkPlan& plan_;
};

}  // namespace

std::vector<Tensor> build_network(Layers& layers, const NetworkPlan& plan, const Tensor& input,
                                  bool deep_supervision) {
  Builder builder(layers, plan);
  const std::vector<Tensor> features = builder.encode(input);
  if (!plan.has_decoder()) return {builder.head("head.0", layers.pool(features.back()))};
  return builder.decode(features, deep_supervision);
}

Ops forward_of(const NetworkPlan& plan) {
  Graph graph({});
  Parameters parameters(graph);
  Ops forward;
  Layers layers(graph, parameters, forward);
  build_network(layers, plan, graph.activation(1, plan.patch, plan.input_channels), true);
  return forward;
}

}  // namespace voxtrain
