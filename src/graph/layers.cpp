#include "voxtrain/graph/layers.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/random.hpp"

namespace voxtrain {
namespace {

std::string show_shape(const Tensor& tensor) {
  return concat(counted(tensor.channels, "channel"), " of ", show(tensor.extent));
}

/// How many windows fit along an axis, as PyTorch counts them.
int window_count(const Node& node, int axis, int side) {
  const int stride = node.stride[axis];
  const int room = side + 2 * node.padding[axis] - (node.kernel[axis] - 1) * node.dilation[axis] -
                   1 + (node.rounds_up ? stride - 1 : 0);
  if (room < 0) return 0;
  const int last = room / stride;
  return node.rounds_up && last * stride >= side + node.padding[axis] ? last : last + 1;
}

Extent extent_after(const Node& node, Extent extent) {
  for (int axis = 0; axis < 3; ++axis) {
    int& side = extent[axis];
    if (node.kind == Node::Kind::conv_transpose) {
      side = (side - 1) * node.stride[axis] - 2 * node.padding[axis] +
             (node.kernel[axis] - 1) * node.dilation[axis] + 1 + node.after[axis];
    } else if (node.kind == Node::Kind::upsample) {
      side *= node.stride[axis];
    } else if (node.kind == Node::Kind::pad) {
      side += node.padding[axis] + node.after[axis];
    } else {
      side = window_count(node, axis, side);
    }
  }
  return extent;
}

}  // namespace

Tensor Layers::add(const Node& node, std::span<const Tensor> inputs) {
  const Tensor& input = inputs.front();
  const auto fold = [&](const auto& pair) {
    return std::accumulate(inputs.begin() + 1, inputs.end(), input, pair);
  };
  switch (node.kind) {
    using enum Node::Kind;
    case image:
      break;
    case conv:
    case conv_transpose:
    case linear:
      return convolve(node, input);
    case instance_norm:
    case group_norm:
    case batch_norm:
    case scale:
    case layer_norm:
      return normalise(node, input);
    case relu:
    case leaky_relu:
      return activate(node, input, Activation::Kind::leaky_relu);
    case prelu:
      return activate(node, input, Activation::Kind::prelu);
    case gelu:
      return activate(node, input, Activation::Kind::gelu);
    case gelu_tanh:
      return activate(node, input, Activation::Kind::gelu_tanh);
    case silu:
      return activate(node, input, Activation::Kind::silu);
    case sigmoid:
      return activate(node, input, Activation::Kind::sigmoid);
    case add:
    case multiply:
      return fold([&](const Tensor& so_far, const Tensor& next) {
        return combine(so_far, next,
                       node.kind == add ? Combine::Kind::sum : Combine::Kind::product);
      });
    case concat:
      return fold([&](const Tensor& so_far, const Tensor& next) { return join(so_far, next); });
    case pad:
    case max_pool:
    case mean_pool:
    case upsample:
      return regrid(node, input);
    case global_max_pool:
      require(input.voxels() <= 1 << 24, "it takes the largest of over 256³ voxels; pool first");
      return regrid({.kind = max_pool, .kernel = input.extent, .stride = input.extent}, input);
    case global_mean_pool:
      return std::get<Pool>(
                 ops_.emplace_back(Pool{{input, activation(input, {1, 1, 1}, input.channels)}}))
          .means;
    case dropout:
      return drop(node, input);
  }
  return input;
}

Tensor Layers::convolve(const Node& node, const Tensor& input, const Tensor& skip,
                        Parameter::Role role) {
  const int inputs = input.channels + (skip.exists() ? skip.channels : 0);
  require(inputs % node.groups == 0 && node.channels % node.groups == 0, "its ", node.groups,
          " groups must divide its ", inputs, " input and ", node.channels, " output channels");
  const bool is_transposed = node.kind == Node::Kind::conv_transpose;
  const Tensor output = activation(input, extent_after(node, input.extent), node.channels);
  const int columns = (is_transposed ? node.channels : inputs) / node.groups;
  const float he_deviation = std::sqrt(2.0F / static_cast<float>(voxels(node.kernel) * columns));
  const Tensor weights =
      parameters_.add(graph_, {.name = node.weight,
                               .values = {.batch = is_transposed ? inputs : node.channels,
                                          .extent = node.kernel,
                                          .channels = columns,
                                          .pitch = columns},
                               .role = node.groups > 1 ? Parameter::Role::other_filter : role,
                               .initial_deviation = he_deviation});
  Convolution op{input,        weights, output,        node.stride,
                 node.padding, skip,    node.dilation, node.groups};
  if (is_transposed) std::swap(op.input, op.output);
  ops_.push_back(is_transposed ? Op(ConvDataGradient{op}) : ConvForward{op});
  return node.bias.empty() ? output : add_bias(node.bias, output);
}

Tensor Layers::add_bias(const std::string& name, const Tensor& values) {
  ops_.emplace_back(AddBias{values, per_channel(name, values.channels, 0)});
  return values;
}

Tensor Layers::normalise(const Node& node, Tensor input, float negative_slope,
                         const Tensor& residual) {
  const int channels = input.channels;
  if (node.kind == Node::Kind::layer_norm) {
    const Tensor standard = graph_.like(input);
    ops_.emplace_back(LayerNorm{{std::exchange(input, standard), standard}, node.epsilon});
  }
  Norm norm{.input = input,
            .scale = per_channel(node.weight, channels, 1),
            .shift = per_channel(node.bias, channels, 0),
            .groups = node.kind == Node::Kind::group_norm ? node.groups : channels,
            .negative_slope = negative_slope,
            .epsilon = node.epsilon};
  require(channels % norm.groups == 0, "its ", norm.groups, " groups must divide its ", channels,
          " channels");
  if (node.kind == Node::Kind::batch_norm) {
    norm.mean = per_channel(node.mean(), channels, 0, Parameter::Role::statistic);
    norm.variance = per_channel(node.variance(), channels, 1, Parameter::Role::statistic);
  } else if (node.kind == Node::Kind::instance_norm || node.kind == Node::Kind::group_norm) {
    norm.moments = graph_.array(DType::f32, input.batch * norm.groups * 2, Lifetime::transient);
    ops_.emplace_back(NormMoments{norm});
  }
  const Tensor output = graph_.like(input);
  ops_.emplace_back(NormAct{norm, output, residual});
  return output;
}

Tensor Layers::activate(const Node& node, const Tensor& input, Activation::Kind kind) {
  constexpr float first_prelu_slope = 0.25F;
  const Tensor output = graph_.like(input);
  const Tensor slopes =
      per_channel(node.weight, node.shares_slope ? 1 : input.channels, first_prelu_slope);
  ops_.emplace_back(Activate{{{.input = input, .output = output, .table = slopes},
                              kind,
                              node.kind == Node::Kind::relu ? 0 : node.slope}});
  return output;
}

Tensor Layers::combine(Tensor first, Tensor second, Combine::Kind kind) {
  require((first.extent == second.extent || first.voxels() == 1 || second.voxels() == 1) &&
              (first.channels == second.channels || first.channels == 1 || second.channels == 1),
          "its inputs are ", show_shape(first), " and ", show_shape(second),
          "; they must be alike, or have one voxel or one channel");
  first = broadcast(first, second);
  second = broadcast(second, first);
  const Tensor output = graph_.like(first);
  ops_.emplace_back(Combine{{first, output, second}, kind});
  return output;
}

Tensor Layers::broadcast(Tensor value, const Tensor& partner) {
  if (value.channels < partner.channels) {
    const Tensor wide = activation(value, value.extent, partner.channels);
    ops_.emplace_back(Broadcast{{std::exchange(value, wide), wide}});
  }
  if (value.voxels() < partner.voxels()) {
    const Tensor spread = activation(value, partner.extent, value.channels);
    ops_.emplace_back(PoolGradient{{spread, std::exchange(value, spread), true}});
  }
  return value;
}

Tensor Layers::join(const Tensor& first, const Tensor& second) {
  require(first.extent == second.extent, "its inputs are ", show_shape(first), " and ",
          show_shape(second), "; they must have the same sides");
  const Tensor output = activation(first, first.extent, first.channels + second.channels);
  ops_.emplace_back(JoinChannels{{first, output, second}});
  return output;
}

Tensor Layers::regrid(const Node& node, const Tensor& input) {
  const Window window{input, activation(input, extent_after(node, input.extent), input.channels),
                      node.kernel, node.stride, node.padding};
  if (node.kind == Node::Kind::max_pool) {
    Tensor winners = window.output;
    winners.type = DType::f32;
    ops_.emplace_back(MaxPool{{window, graph_.like(winners)}});
  } else {
    ops_.emplace_back(Regrid{{window, node.rule}});
  }
  return window.output;
}

Tensor Layers::drop(const Node& node, const Tensor& input) {
  if (!geometries_.exists() || node.rate == 0) return input;
  const Tensor output = graph_.like(input);
  ops_.emplace_back(Dropout{{.input = input, .output = output, .table = geometries_},
                            node.rate,
                            node.unit,
                            Random(0).fork(node.name).bits(),
                            {input.extent}});
  return output;
}

Tensor Layers::per_channel(const std::string& name, int channels, float initial,
                           Parameter::Role role) {
  if (name.empty()) return {};
  return parameters_.add(graph_, {name, {.channels = channels, .pitch = channels}, role, initial});
}

Tensor Layers::activation(const Tensor& input, const Extent& extent, int channels) {
  constexpr int longest_side = 8192;
  require(std::ranges::min(extent) > 0, "its input, of ", show(input.extent),
          ", is too small for it; give a larger patch");
  require(std::ranges::max(extent) <= longest_side, "its output is ", show(extent),
          ", and the longest side allowed is ", longest_side);
  return graph_.activation(input.batch, extent, channels);
}

}  // namespace voxtrain
