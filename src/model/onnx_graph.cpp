// A model, or the mean of several, as one graph.
#include "onnx_graph.hpp"

#include "onnx_nodes.hpp"
#include "voxtrain/net/network_task.hpp"

namespace voxtrain {
namespace {

/// Numbers come out in their own units.
std::string in_own_units(OnnxWriter& writer, const std::string& values,
                         const std::vector<Scale>& scales) {
  if (scales.empty()) return values;
  const auto each = [&](double Scale::* part) {
    std::vector<float> numbers;
    for (const Scale& scale : scales) numbers.push_back(static_cast<float>(scale.*part));
    return writer.constant(numbers);
  };
  const std::string scaled = writer.add("Mul", {values, each(&Scale::deviation)});
  return writer.add("Add", {scaled, each(&Scale::mean)});
}

std::string read_out(OnnxWriter& writer, const std::string& logits, Readout readout) {
  if (readout == Readout::softmax) return writer.add("Softmax", {logits}, {{"axis", 1}});
  return readout == Readout::sigmoid ? writer.add("Sigmoid", {logits}) : logits;
}

std::string logits_of_mean(OnnxWriter& writer, const std::vector<std::string>& members,
                           Readout readout) {
  std::string mean = writer.add("Mean", members);
  if (readout == Readout::none) return mean;
  const auto logarithm = [&](const std::string& value) {
    return writer.add("Log", {writer.add("Max", {value, writer.number(1e-30F)})});
  };
  if (readout == Readout::softmax) return logarithm(mean);
  return writer.add("Sub",
                    {logarithm(mean), logarithm(writer.add("Sub", {writer.number(1), mean}))});
}

}  // namespace

onnx::GraphProto onnx_graph(std::span<const Model> models) {
  const DataPlan& plan = models.front().plan;
  onnx::GraphProto network;
  network.set_name(plan.network.given ? plan.network.given->name : plan.network.traits().name);
  OnnxWriter writer(network);

  const Readout readout = part_of<NetworkTask>(plan.network.task).readout(plan.network);
  std::vector<std::string> members;
  for (const Model& model : models) {
    require(
        model.plan.network == plan.network && model.plan.spacing == plan.spacing,
        "the runs have different networks or spacings, and an export has one; export each alone");
    const std::string prefix = models.size() > 1 ? concat("member.", members.size(), '.') : "";
    std::string values = add_onnx_nodes(writer, model, prefix);
    if (!plan.network.has_decoder()) values = writer.add("Flatten", {values});
    values = in_own_units(writer, values, model.plan.scales);
    members.push_back(models.size() > 1 ? read_out(writer, values, readout) : values);
  }
  const std::string logits =
      models.size() > 1 ? logits_of_mean(writer, members, readout) : members.front();
  if (network.node().rbegin()->output(0) != logits) writer.add("Identity", {logits});
  network.mutable_node(network.node_size() - 1)->set_output(0, "logits");
  return network;
}

DataPlan joint_plan(std::span<const Model> models) {
  DataPlan plan = models.front().plan;
  plan.specks = common_specks(models);
  if (!plan.network.has_decoder()) plan.thresholds = mean_thresholds(models);
  return plan;
}

}  // namespace voxtrain
