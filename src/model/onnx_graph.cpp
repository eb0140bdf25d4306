// The network's own forward operations, each as ONNX nodes.
#include "onnx_graph.hpp"

#include "voxtrain/net/network.hpp"
#include "voxtrain/net/network_task.hpp"

namespace voxtrain {
namespace {

void set(onnx::NodeProto& node, const char* name, const Extent& values, int times = 1) {
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(onnx::AttributeProto::INTS);
  for (int i = 0; i < times; ++i) attribute.mutable_ints()->Add(values.begin(), values.end());
}

void set(onnx::NodeProto& node, const char* name, float value) {
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(onnx::AttributeProto::FLOAT);
  attribute.set_f(value);
}

/// To that of the channels.
void set_axis(onnx::NodeProto& node) {
  onnx::AttributeProto& axis = *node.add_attribute();
  axis.set_name("axis");
  axis.set_type(onnx::AttributeProto::INT);
  axis.set_i(1);
}

class Translator {
 public:
  Translator(onnx::GraphProto& graph, const Parameters& parameters, const Weights& weights,
             const Tensor& input, std::string prefix)
      : graph_(graph),
        prefix_(std::move(prefix)),
        parameters_(parameters),
        weights_(weights),
        names_{{input.buffer, "image"}} {}

  void operator()(const ConvForward& op) {
    convolve("Conv", op, op.skip.exists() ? joined(op.input, op.skip) : name_of(op.input),
             op.output);
  }
  void operator()(const ConvDataGradient& op) {
    convolve("ConvTranspose", op, name_of(op.output), op.input);
  }

  /// A bias always follows a convolution, and ONNX has it as a part of that.
  void operator()(const AddBias& op) { last().add_input(parameter(op.bias)); }

  void operator()(const NormMoments& /*op*/) {}  // ONNX's norms take their own

  void operator()(const NormAct& op) {
    if (op.groups == op.input.channels) {
      set(add("InstanceNormalization",
              {name_of(op.input), parameter(op.scale), parameter(op.shift)}),
          "epsilon", Norm::epsilon);
    } else {
      group_norm(op);
    }
    if (op.residual.exists()) add("Add", {result(), name_of(op.residual)});
    if (op.negative_slope != 1) set(add("LeakyRelu", {result()}), "alpha", op.negative_slope);
    names_[op.output.buffer] = result();
  }

  void operator()(const Pool& op) {
    names_[op.means.buffer] = add("GlobalAveragePool", {name_of(op.volume)}).output(0);
  }

  void operator()(const auto& op) { fail(op.name, " has no form in ONNX"); }

  /// Numbers come out in their own units.
  void finish(bool is_volume, const std::vector<Scale>& scales) {
    if (!is_volume) add("Flatten", {result()});
    if (scales.empty()) return;
    const auto each = [&](const char* name, double Scale::* part) {
      std::vector<float> values;
      for (const Scale& scale : scales) values.push_back(static_cast<float>(scale.*part));
      return constant(name, {scales.size()}, values);
    };
    add("Mul", {result(), each("deviations", &Scale::deviation)});
    add("Add", {result(), each("means", &Scale::mean)});
  }

  /// Of one of several models. Returns the name of its probabilities.
  std::string read_out(Readout readout) {
    if (readout == Readout::softmax) set_axis(add("Softmax", {result()}));
    if (readout == Readout::sigmoid) add("Sigmoid", {result()});
    return result();
  }

  void take_logits_of_mean(const std::vector<std::string>& members, Readout readout) {
    add("Mean", {}).mutable_input()->Add(members.begin(), members.end());
    if (readout == Readout::none) return;
    const auto number = [&](const char* name, float value) {
      return constant(name, {1}, std::vector{value});
    };
    const std::string mean = result();
    const std::string least = number("least", 1e-30F);
    const std::string logarithm = add("Log", {add("Max", {mean, least}).output(0)}).output(0);
    if (readout == Readout::softmax) return;
    add("Max", {add("Sub", {number("one", 1), mean}).output(0), least});
    add("Sub", {logarithm, add("Log", {result()}).output(0)});
  }

 private:
  onnx::NodeProto& last() { return *graph_.mutable_node(graph_.node_size() - 1); }
  std::string result() { return last().output(0); }
  [[nodiscard]] std::string name_of(const Tensor& activation) const {
    return names_.at(activation.buffer);
  }

  onnx::NodeProto& add(const std::string& operation, std::initializer_list<std::string> inputs) {
    onnx::NodeProto& node = *graph_.add_node();
    node.set_op_type(operation);
    node.set_name(operation + '_' + std::to_string(graph_.node_size()));
    for (const std::string& input : inputs) node.add_input(input);
    node.add_output(node.name() + "_output");
    return node;
  }

  template <class Value>
  std::string constant(const std::string& name, const h5::Dims& dims,
                       const std::vector<Value>& values) {
    onnx::TensorProto& constant = *graph_.add_initializer();
    constant.set_name(prefix_ + name);
    constant.set_data_type(std::is_same_v<Value, float> ? onnx::TensorProto::FLOAT
                                                        : onnx::TensorProto::INT64);
    constant.mutable_dims()->Add(dims.begin(), dims.end());
    constant.set_raw_data(
        std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)));
    return constant.name();
  }

  std::string parameter(const Tensor& values, const h5::Dims& dims = {}) {
    const std::string& name =
        std::ranges::find(parameters_.list(), values.offset, [](const Parameter& known) {
          return known.values.offset;
        })->name;
    const NamedTensor& tensor = weights_.at(name);
    return constant(name, dims.empty() ? tensor.dims : dims, tensor.values);
  }

  std::string joined(const Tensor& first, const Tensor& second) {
    set_axis(add("Concat", {name_of(first), name_of(second)}));
    return result();
  }

  void convolve(const char* operation, const Convolution& op, const std::string& from,
                const Tensor& to) {
    onnx::NodeProto& node = add(operation, {from, parameter(op.weights)});
    set(node, "kernel_shape", op.weights.extent);
    set(node, "strides", op.stride);
    set(node, "pads", op.padding, 2);
    names_[to.buffer] = result();
  }

  /// As an instance norm of the groups, which more runtimes take than ONNX's own operator.
  void group_norm(const NormAct& op) {
    const std::string input = name_of(op.input);
    const h5::Dims groups{static_cast<std::uint64_t>(op.groups)};
    const h5::Dims channels{static_cast<std::uint64_t>(op.input.channels), 1, 1, 1};
    const std::string shape = add("Shape", {input}).output(0);
    add("Reshape",
        {input, constant(input + "_grouped", {3}, std::vector<std::int64_t>{0, op.groups, -1})});
    set(add("InstanceNormalization",
            {result(), constant(input + "_ones", groups, std::vector(op.groups, 1.0F)),
             constant(input + "_zeros", groups, std::vector(op.groups, 0.0F))}),
        "epsilon", Norm::epsilon);
    add("Reshape", {result(), shape});
    add("Mul", {result(), parameter(op.scale, channels)});
    add("Add", {result(), parameter(op.shift, channels)});
  }

  onnx::GraphProto& graph_;
  std::string prefix_;  ///< of its constants' names
  const Parameters& parameters_;
  const Weights& weights_;
  std::map<int, std::string> names_;
};

}  // namespace

onnx::GraphProto onnx_graph(std::span<const Model> models) {
  const DataPlan& plan = models.front().plan;
  onnx::GraphProto network;
  network.set_name(plan.network.traits().name);

  const Readout readout = part_of<NetworkTask>(plan.network.task).readout(plan.network);
  std::vector<std::string> members;
  for (const Model& model : models) {
    require(
        model.plan.network == plan.network && model.plan.spacing == plan.spacing,
        "the runs have different networks or spacings, and an export has one; export each alone");
    Graph graph({});
    Parameters parameters(graph);
    Ops ops;
    Layers layers(graph, parameters, ops);
    const Tensor input = graph.activation(1, plan.network.patch, plan.network.input_channels);
    build_network(layers, plan.network, input, false);
    std::vector<float> flat(parameters.flat().elements());
    const auto missing = take_weights(model.weights, parameters, flat);
    require(missing.empty(), "the model lacks ", join(missing, ", "),
            ", which its plan needs; restore it from a copy");

    Translator translator(
        network, parameters, model.weights, input,
        models.size() > 1 ? "member." + std::to_string(members.size()) + '.' : "");
    for (const Op& op : ops) std::visit(translator, op);
    translator.finish(plan.network.has_decoder(), model.plan.scales);
    if (models.size() == 1) break;
    members.push_back(translator.read_out(readout));
    if (members.size() == models.size()) translator.take_logits_of_mean(members, readout);
  }
  network.mutable_node(network.node_size() - 1)->set_output(0, "logits");
  return network;
}

DataPlan joint_plan(std::span<const Model> models) {
  DataPlan plan = models.front().plan;
  plan.specks = common_specks(models);
  plan.thresholds = mean_thresholds(models);
  return plan;
}

}  // namespace voxtrain
