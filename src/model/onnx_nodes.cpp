#include "onnx_nodes.hpp"

#include <numbers>
#include <numeric>

#include "voxtrain/net/network.hpp"

namespace voxtrain {

std::string OnnxWriter::add(const std::string& operation, const std::vector<std::string>& inputs,
                            const std::vector<Attribute>& attributes) {
  onnx::NodeProto& node = *graph_.add_node();
  node.set_op_type(operation);
  node.set_name(concat(operation, '_', graph_.node_size()));
  node.mutable_input()->Add(inputs.begin(), inputs.end());
  node.add_output(node.name() + "_output");
  for (const auto& [name, value] : attributes) {
    using Proto = onnx::AttributeProto;
    Proto& attribute = *node.add_attribute();
    attribute.set_name(name);
    attribute.set_type(
        std::array{Proto::INT, Proto::FLOAT, Proto::STRING, Proto::INTS}.at(value.index()));
    if (const auto* integer = std::get_if<int>(&value)) attribute.set_i(*integer);
    if (const auto* real = std::get_if<float>(&value)) attribute.set_f(*real);
    if (const auto* text = std::get_if<const char*>(&value)) attribute.set_s(*text);
    if (const auto* list = std::get_if<std::vector<int>>(&value))
      attribute.mutable_ints()->Add(list->begin(), list->end());
  }
  return node.output(0);
}

template <class Value>
std::string OnnxWriter::initialiser(const std::string& name, const h5::Dims& dims,
                                    const std::vector<Value>& values) {
  onnx::TensorProto& tensor = *graph_.add_initializer();
  tensor.set_name(name.empty() ? concat("constant_", graph_.initializer_size()) : name);
  tensor.set_data_type(std::is_same_v<Value, float> ? onnx::TensorProto::FLOAT
                                                    : onnx::TensorProto::INT64);
  tensor.mutable_dims()->Add(dims.begin(), dims.end());
  tensor.set_raw_data(
      std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)));
  return tensor.name();
}

std::string OnnxWriter::parameter(const std::string& name, const h5::Dims& dims,
                                  const std::vector<float>& values) {
  return parameters_.insert(name).second ? initialiser(name, dims, values) : name;
}

std::string OnnxWriter::constant(const std::vector<float>& values) {
  return initialiser("", {values.size()}, values);
}

std::string OnnxWriter::integers(const std::vector<std::int64_t>& values) {
  return initialiser("", {values.size()}, values);
}

namespace {

std::vector<int> listed(const Extent& sides, int times = 1) {
  std::vector<int> list;
  for (int i = 0; i < times; ++i) list.insert(list.end(), sides.begin(), sides.end());
  return list;
}

class Translator {
 public:
  Translator(OnnxWriter& writer, Weights weights, std::string prefix)
      : writer_(writer), weights_(std::move(weights)), prefix_(std::move(prefix)) {}

  /// `channels` are those of its first input.
  std::string translate(const Node& node, const std::vector<std::string>& inputs, int channels) {
    const std::string& x = inputs.front();
    switch (node.kind) {
      using enum Node::Kind;
      case image:
      case dropout:
        break;
      case conv:
      case conv_transpose:
      case linear:
        return convolve(node, x);
      case instance_norm:
        return writer_.add("InstanceNormalization",
                           {x, or_all(node.weight, channels, 1), or_all(node.bias, channels, 0)},
                           {{"epsilon", node.epsilon}});
      case batch_norm:
        return writer_.add("BatchNormalization",
                           {x, or_all(node.weight, channels, 1), or_all(node.bias, channels, 0),
                            parameter(node.mean()), parameter(node.variance())},
                           {{"epsilon", node.epsilon}});
      case group_norm:
        return scaled(node, over_groups(node, x));
      case layer_norm:
        return scaled(node, over_channels(node, x));
      case scale:
        return scaled(node, x);
      case relu:
        return writer_.add("Relu", {x});
      case leaky_relu:
        return writer_.add("LeakyRelu", {x}, {{"alpha", node.slope}});
      case prelu:
        return writer_.add("PRelu", {x, along_channels(node.weight)});
      case gelu:
        return gated(x, writer_.add("Erf", {times(x, 1 / std::numbers::sqrt2_v<float>)}));
      case gelu_tanh: {
        const std::string cube = writer_.add("Mul", {writer_.add("Mul", {x, x}), x});
        const std::string sum = writer_.add("Add", {x, times(cube, 0.044715F)});
        return gated(x,
                     writer_.add("Tanh", {times(sum, std::sqrt(2 / std::numbers::pi_v<float>))}));
      }
      case silu:
        return writer_.add("Mul", {x, writer_.add("Sigmoid", {x})});
      case sigmoid:
        return writer_.add("Sigmoid", {x});
      case add:
      case multiply:
        return std::accumulate(inputs.begin() + 1, inputs.end(), x,
                               [&](const std::string& so_far, const std::string& next) {
                                 return writer_.add(node.kind == add ? "Add" : "Mul",
                                                    {so_far, next});
                               });
      case concat:
        return writer_.add("Concat", inputs, {{"axis", 1}});
      case pad:
        return writer_.add(
            "Pad", {x, writer_.integers({0, 0, node.padding[0], node.padding[1], node.padding[2], 0,
                                         0, node.after[0], node.after[1], node.after[2]})});
      case max_pool:
      case mean_pool:
        return pool(node, x);
      case global_max_pool:
        return writer_.add("GlobalMaxPool", {x});
      case global_mean_pool:
        return writer_.add("GlobalAveragePool", {x});
      case upsample:
        return resize(node, x);
    }
    return x;
  }

 private:
  std::string parameter(const std::string& name) {
    const NamedTensor& tensor = weights_.at(name);
    return writer_.parameter(prefix_ + name, tensor.dims, tensor.values);
  }

  std::string or_all(const std::string& name, int channels, float value) {
    return name.empty() ? writer_.constant(std::vector(channels, value)) : parameter(name);
  }

  std::string along_channels(const std::string& name) {
    return writer_.add("Reshape", {parameter(name), writer_.integers({-1, 1, 1, 1})});
  }
  std::string times(const std::string& x, float factor) {
    return writer_.add("Mul", {x, writer_.number(factor)});
  }

  /// x (1 + odd) / 2
  std::string gated(const std::string& x, const std::string& odd) {
    return times(writer_.add("Mul", {x, writer_.add("Add", {odd, writer_.number(1)})}), 0.5F);
  }

  std::string scaled(const Node& node, std::string x) {
    if (!node.weight.empty()) x = writer_.add("Mul", {x, along_channels(node.weight)});
    return node.bias.empty() ? x : writer_.add("Add", {x, along_channels(node.bias)});
  }

  static std::vector<OnnxWriter::Attribute> window_of(const Node& node) {
    return {{"kernel_shape", listed(node.kernel)},
            {"strides", listed(node.stride)},
            {"pads", listed(node.padding, 2)}};
  }

  std::string convolve(const Node& node, const std::string& x) {
    std::vector inputs{x, parameter(node.weight)};
    if (!node.bias.empty()) inputs.push_back(parameter(node.bias));
    std::vector attributes = window_of(node);
    attributes.insert(attributes.end(),
                      {{"dilations", listed(node.dilation)}, {"group", node.groups}});
    if (node.kind != Node::Kind::conv_transpose) return writer_.add("Conv", inputs, attributes);
    attributes.push_back({"output_padding", listed(node.after)});
    return writer_.add("ConvTranspose", inputs, attributes);
  }

  std::string pool(const Node& node, const std::string& x) {
    std::vector attributes = window_of(node);
    attributes.push_back({"ceil_mode", node.rounds_up ? 1 : 0});
    if (node.kind == Node::Kind::max_pool) return writer_.add("MaxPool", {x}, attributes);
    attributes.push_back({"count_include_pad", node.rule == Regridding::Rule::mean ? 1 : 0});
    return writer_.add("AveragePool", {x}, attributes);
  }

  std::string resize(const Node& node, const std::string& x) {
    std::vector<float> scales{1, 1};
    scales.insert(scales.end(), node.stride.begin(), node.stride.end());
    return writer_.add(
        "Resize", {x, "", writer_.constant(scales)},
        {{"mode", node.rule == Regridding::Rule::nearest ? "nearest" : "linear"},
         {"coordinate_transformation_mode",
          node.rule == Regridding::Rule::linear_between_corners ? "align_corners" : "half_pixel"}});
  }

  /// As an instance norm of the groups, which more runtimes take than ONNX's own operator.
  std::string over_groups(const Node& node, const std::string& x) {
    const std::string grouped = writer_.add("Reshape", {x, writer_.integers({0, node.groups, -1})});
    const std::string normalised = writer_.add(
        "InstanceNormalization", {grouped, or_all("", node.groups, 1), or_all("", node.groups, 0)},
        {{"epsilon", node.epsilon}});
    return writer_.add("Reshape", {normalised, writer_.add("Shape", {x})});
  }

  std::string over_channels(const Node& node, const std::string& x) {
    const auto mean_of = [&](const std::string& values) {
      return writer_.add("ReduceMean", {values}, {{"axes", std::vector{1}}});
    };
    const std::string centred = writer_.add("Sub", {x, mean_of(x)});
    const std::string variance = mean_of(writer_.add("Mul", {centred, centred}));
    return writer_.add(
        "Div",
        {centred,
         writer_.add("Sqrt", {writer_.add("Add", {variance, writer_.number(node.epsilon)})})});
  }

  OnnxWriter& writer_;
  Weights weights_;
  std::string prefix_;
};

}  // namespace

std::string add_onnx_nodes(OnnxWriter& writer, const Model& model, const std::string& prefix) {
  const NetworkPlan& plan = model.plan.network;
  const Network network = network_of(plan);
  Graph graph({});
  Parameters parameters(graph);
  Ops ops;
  Layers layers(graph, parameters, ops);
  const std::vector<Tensor> values =
      add_network(layers, network, graph.activation(1, plan.patch, plan.input_channels), 1);
  std::vector<float> flat(parameters.flat().elements());
  const auto missing = take_weights(model.weights, parameters, flat);
  require(missing.empty(), "the model lacks ", join(missing, ", "),
          ", which its plan needs; restore it from a copy");

  std::vector<bool> is_needed(network.outputs.front() + 1);
  is_needed.back() = true;
  for (std::size_t i = is_needed.size(); i-- > 0;) {
    for (const int input : network.nodes[i].inputs)
      is_needed[input] = is_needed[input] || is_needed[i];
  }
  Translator translator(writer, to_weights(parameters, flat), prefix);
  std::vector<std::string> names(is_needed.size(), "image");
  for (std::size_t i = 1; i < names.size(); ++i) {
    const Node& node = network.nodes[i];
    std::vector<std::string> inputs;
    for (const int input : node.inputs) inputs.push_back(names[input]);
    if (is_needed[i])
      names[i] = translator.translate(node, inputs, values[node.inputs.front()].channels);
  }
  return names.back();
}

}  // namespace voxtrain
