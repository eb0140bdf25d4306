// The ONNX file around the network's graph: its ports, and all that says how to use them.
#include "voxtrain/model/onnx.hpp"

#include <onnx/checker.h>

#include <algorithm>

#include "onnx_graph.hpp"
#include "voxtrain/net/network_task.hpp"
#include "voxtrain/plan/json.hpp"

namespace voxtrain {
namespace {

template <class Value>
std::array<Value, 3> in_order(std::array<Value, 3> zyx, AxisOrder order) {
  if (order == AxisOrder::xyz) std::ranges::reverse(zyx);
  return zyx;
}

std::array<const char*, 3> letters_of(AxisOrder order) {
  return in_order<const char*>({"z", "y", "x"}, order);
}

std::string orientation_of(const DataPlan& plan, AxisOrder order) {
  const std::array picture{"z of one slice", "y down the rows", "x along a row"};
  const std::array volume{"z to superior", "y to anterior", "x to the patient's right"};
  return join(in_order(plan.are_pictures ? picture : volume, order), ", ");
}

void add_reversal(onnx::GraphProto& graph, const char* from, const char* to) {
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type("Transpose");
  node.set_name(concat("Transpose_", from));
  node.add_input(from);
  node.add_output(to);
  onnx::AttributeProto& order = *node.add_attribute();
  order.set_name("perm");
  order.set_type(onnx::AttributeProto::INTS);
  for (const int axis : {0, 1, 4, 3, 2}) order.add_ints(axis);
}

void reverse_ports(onnx::GraphProto& graph, bool gives_volume) {
  auto& nodes = *graph.mutable_node();
  if (gives_volume) {
    nodes.rbegin()->set_output(0, "logits_zyx");
    add_reversal(graph, "logits_zyx", "logits");
  }
  add_reversal(graph, "image_xyz", "image");
  std::rotate(nodes.pointer_begin(), nodes.pointer_end() - 1, nodes.pointer_end());
}

void declare(onnx::ValueInfoProto& port, const char* name, int channels,
             std::span<const char* const> axes) {
  port.set_name(name);
  onnx::TypeProto::Tensor& type = *port.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx::TensorProto::FLOAT);
  type.mutable_shape()->add_dim()->set_dim_param("batch");
  type.mutable_shape()->add_dim()->set_dim_value(channels);
  for (const char* axis : axes) type.mutable_shape()->add_dim()->set_dim_param(axis);
}

void add_metadata(onnx::ModelProto& file, const DataPlan& plan, AxisOrder order) {
  const Json all = json_of(plan);
  const auto& task = part_of<NetworkTask>(plan.network.task);
  const Json entries{
      {"axes", join(letters_of(order), "")},
      {"spacing", in_order(plan.spacing, order)},
      {"orientation", orientation_of(plan, order)},
      {"from_nibabel",
       concat("nibabel.as_closest_canonical(scan).get_fdata()",
              order == AxisOrder::zyx ? ".T; without the .T, results are wrong" : "")},
      {"task", traits_of(plan.network.task).name},
      {"thresholds", plan.thresholds},
      {"post_processing", json_of(plan.post)},
      {"preparation",
       std::string("turn to the orientation; cut to the box that is "
                   "not zero; normalise; resample to the spacing") +
           (plan.averaged_from ? ", averaging over each voxel; " : "; ") +
           (plan.network.has_decoder() ? "slide the patch over it, padded with zeros"
                                       : "shrink evenly if larger than the patch; centre in "
                                         "exactly the patch, padded with zeros")},
      {"normalisation", all.at("channels")},
      {"labels", all.at("labels")},
      {"regions", all.value("regions", Json::array())},
      {"activation", std::array{"softmax", "sigmoid", "none"}.at(
                         static_cast<std::size_t>(task.readout(plan.network)))},
      {"patch", in_order(plan.network.patch, order)},
      {"size_multiple", in_order(patch_multiple(plan.network), order)},
      {"plan", all}};
  for (const auto& [key, value] : entries.items()) {
    onnx::StringStringEntryProto& property = *file.add_metadata_props();
    property.set_key(key);
    property.set_value(value.is_string() ? value.get<std::string>() : value.dump());
  }
}

}  // namespace

std::string onnx_bytes(std::span<const Model> models, AxisOrder order) {
  const DataPlan plan = joint_plan(models);
  const bool is_reversed = order == AxisOrder::xyz;
  const bool gives_volume = plan.network.has_decoder();
  onnx::ModelProto file;
  file.set_ir_version(8);
  file.set_producer_name("voxtrain");
  file.add_opset_import()->set_version(17);
  file.set_doc_string(concat(
      "The input's axes are batch, channel, ", orientation_of(plan, order), ". That is ",
      is_reversed ? "the order of nibabel and MONAI."
                  : "the reverse of nibabel's and MONAI's order, which gives wrong results and no "
                    "error; `voxtrain export --axes xyz` writes a file for theirs."));
  onnx::GraphProto& network = *file.mutable_graph() = onnx_graph(models);
  if (is_reversed) reverse_ports(network, gives_volume);
  const auto axes = letters_of(order);
  // The names differ, so that a script for one order fails on a file of the other.
  declare(*network.add_input(), is_reversed ? "image_xyz" : "image", plan.network.input_channels,
          axes);
  network.mutable_input(0)->set_doc_string(file.doc_string());
  declare(*network.add_output(), "logits", plan.network.classes,
          std::span(axes).first(gives_volume ? 3 : 0));
  add_metadata(file, plan, order);
  onnx::checker::check_model(file);

  std::string bytes;
  require(file.SerializeToString(&bytes),
          "the model is over the 2 GiB that one ONNX file holds; train a narrower one");
  return bytes;
}

}  // namespace voxtrain
