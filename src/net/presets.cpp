// The three networks, from the same blocks. A norm would cancel a bias, so only the layers that
// none follows have one.
#include "presets.hpp"

#include <numeric>

#include "voxtrain/base/text.hpp"

namespace voxtrain {
namespace {

using Kind = Node::Kind;
constexpr Extent one{1, 1, 1};

/// A value is its node's place in the list.
class Builder {
 public:
  explicit Builder(const NetworkPlan& plan) : plan_(plan), network_{.name = plan.traits().name} {}

  Network build() && {
    const std::vector<int> features = encode();
    if (plan_.has_decoder()) {
      decode(features);
    } else {
      network_.outputs = {head("head.0", add({Kind::global_mean_pool, "pool", {features.back()}}))};
    }
    return std::move(network_);
  }

 private:
  /// The output of each stage.
  std::vector<int> encode() {
    int x = is_residual() ? block("stem", 0, plan_.stages.front(), one) : 0;
    int channels = plan_.stages.front().channels;
    std::vector<int> outputs;
    for (const Stage& stage : plan_.stages) {
      for (int i = 0; i < stage.blocks; ++i) {
        const std::string name = concat("encoder.", outputs.size(), '.', i);
        const Extent& stride = i == 0 ? stage.stride : one;
        x = is_residual() ? residual_block(name, x, stage, stride, channels != stage.channels)
                          : block(name, x, stage, stride);
        channels = stage.channels;
      }
      outputs.push_back(x);
    }
    return outputs;
  }

  void decode(const std::vector<int>& skips) {
    const auto depth = static_cast<int>(skips.size());
    int x = skips.back();
    for (int level = depth - 2; level >= 0; --level) {
      const Stage& stage = plan_.stages[level];
      const Extent& stride = plan_.stages[level + 1].stride;
      const std::string name = concat("decoder.", level);
      x = add_with_bias({Kind::conv_transpose, name + ".up", {x}, stage.channels, stride, stride});
      x = block(name + ".0", add({Kind::concat, name + ".join", {x, skips[level]}}), stage, one);
      if (!is_residual() && !plan_.is_lean) x = block(name + ".1", x, stage, one);
      if (level == 0 || level < depth - 2)
        network_.outputs.insert(network_.outputs.begin(), head(concat("head.", level), x));
    }
  }

  [[nodiscard]] bool is_residual() const { return plan_.traits().is_residual; }

  int add(Node node) {
    network_.nodes.push_back(std::move(node));
    return static_cast<int>(network_.nodes.size()) - 1;
  }

  int add_with_bias(Node node) {
    node.weight = node.name + ".weight";
    node.bias = node.name + ".bias";
    return add(std::move(node));
  }

  int head(const std::string& name, int x) {
    return add_with_bias({Kind::conv, name, {x}, Node::outputs});
  }

  int convolve(const std::string& name, int x, int channels, const Extent& kernel,
               const Extent& stride) {
    return add({.kind = Kind::conv,
                .name = name,
                .inputs = {x},
                .channels = channels,
                .kernel = kernel,
                .stride = stride,
                .padding = {kernel[0] / 2, kernel[1] / 2, kernel[2] / 2},
                .weight = name + ".weight"});
  }

  /// Instance norm would take each channel's mean out, and that is all that pooling keeps.
  int normalise(const std::string& name, int x, const Stage& stage) {
    if (plan_.has_decoder() && !plan_.traits().sees_whole_scans())
      return add_with_bias({Kind::instance_norm, name, {x}});
    return add_with_bias({.kind = Kind::group_norm,
                          .name = name,
                          .inputs = {x},
                          .groups = std::gcd(stage.channels, 4)});
  }

  /// Convolution, norm and leaky ReLU.
  int block(const std::string& name, int x, const Stage& stage, const Extent& stride,
            std::optional<int> residual = {}) {
    x = normalise(name + ".norm", convolve(name + ".conv", x, stage.channels, stage.kernel, stride),
                  stage);
    if (residual) x = add({Kind::add, name + ".sum", {x, *residual}});
    return add({Kind::leaky_relu, name, {x}});
  }

  int residual_block(const std::string& name, int x, const Stage& stage, const Extent& stride,
                     bool widens) {
    int skip = x;
    if (stride != one || widens) {
      Extent kernel = one;
      for (int axis = 0; axis < 3 && plan_.pools_skips; ++axis) kernel[axis] = 2 * stride[axis] - 1;
      skip = convolve(name + ".skip.conv", x, stage.channels, kernel, stride);
      if (!plan_.pools_skips || widens) skip = normalise(name + ".skip.norm", skip, stage);
    }
    return block(name + ".1", block(name + ".0", x, stage, stride), stage, one, skip);
  }

  const NetworkPlan& plan_;
  Network network_;
};

}  // namespace

Network preset_network(const NetworkPlan& plan) { return Builder(plan).build(); }

}  // namespace voxtrain
