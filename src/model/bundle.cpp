#include "voxtrain/model/bundle.hpp"

#include "bundle_files.hpp"
#include "licence.hpp"
#include "onnx_graph.hpp"
#include "voxtrain/compression/checksum.hpp"
#include "voxtrain/net/network_task.hpp"
#include "voxtrain/plan/json.hpp"

namespace voxtrain {
namespace {

/// MONAI would evaluate or look up a text that starts with one of these.
std::string inert(const std::string& text) {
  return text.find_first_of("$@%") == 0 ? ' ' + text : text;
}

Json numbered(const std::vector<std::string>& names) {
  Json json;
  for (std::size_t i = 0; i < names.size(); ++i) json[concat(i)] = inert(names[i]);
  return json;
}

Json patch_format(const char* format, const std::string& modality,
                  const std::vector<std::string>& channels, const Extent& patch) {
  return {{"type", "image"},
          {"format", format},
          {"modality", inert(modality)},
          {"num_channels", channels.size()},
          {"spatial_shape", {patch[2], patch[1], patch[0]}},
          {"dtype", "float32"},
          {"value_range", Json::array()},
          {"is_patch_data", true},
          {"channel_def", numbered(channels)}};
}

Json mask_format_of(const DataPlan& plan) {
  Json names{{"0", "background"}};
  for (const RegionPlan& region : plan.scored()) names[concat(region.painted)] = inert(region.name);
  const int highest = plan.labels.back().value;
  return {{"type", "image"},
          {"format", "segmentation"},
          {"modality", "n/a"},
          {"num_channels", 1},
          {"spatial_shape", std::vector<std::string>(plan.are_pictures ? 2 : 3, "*")},
          {"dtype", highest > 255 ? "uint16" : "uint8"},
          {"value_range", {0, highest}},
          {"is_patch_data", false},
          {"channel_def", names}};
}

Json metadata_of(const DataPlan& plan, const std::string& name) {
  const bool has_regions = !plan.regions.empty();
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const ChannelPlan& channel : plan.channels) inputs.push_back(channel.name);
  if (!has_regions) outputs.push_back(plan.labels.front().name);
  for (const RegionPlan& region : plan.scored()) outputs.push_back(region.name);
  const Extent& patch = plan.network.patch;
  Json formats;
  // Even CT is a plain magnitude here, since the network sees it normalised.
  formats["inputs"]["image"] = patch_format("magnitude", join(inputs, ", "), inputs, patch);
  formats["outputs"]["pred"] =
      patch_format(has_regions ? "classes" : "labels", "n/a", outputs, patch);
  formats["post_processed_outputs"]["pred"] = mask_format_of(plan);
  return {
      {"schema",
       "https://github.com/Project-MONAI/MONAI-extra-test-data/releases/download/0.8.1/"
       "meta_schema_20240725.json"},
      {"version", "1.0.0"},
      {"changelog", {{"1.0.0", "Exported by voxtrain"}}},
      {"monai_version", "1.6.0"},
      {"pytorch_version", "2.8.0"},
      {"numpy_version", "1.26.0"},
      {"required_packages_version",
       {{"nibabel", "5.0.0"}, {"scipy", "1.10.0"}, {"pillow", "10.0.0"}, {"fire", "0.5.0"}}},
      {"supported_apps", Json::object()},
      {"name", inert(name)},
      {"task", "Segmentation of " + join(std::span(outputs).subspan(has_regions ? 0 : 1), ", ")},
      {"description", show(plan.network) + ", at " + show(plan.spacing)},
      {"post_processing", inert(show(plan.post))},
      {"authors", "Not stated"},
      {"copyright", "See LICENSE"},
      {"network_data_format", formats}};
}

Json layers_of(const onnx::GraphProto& graph) {
  Json layers = Json::array();
  for (const onnx::NodeProto& node : graph.node()) {
    Json layer{{"operation", node.op_type()},
               {"inputs", std::vector<std::string>(node.input().begin(), node.input().end())},
               {"output", node.output(0)}};
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      Json& value = layer[attribute.name()];
      if (attribute.has_f()) value = attribute.f();
      if (attribute.has_i()) value = attribute.i();
      if (attribute.has_s()) value = attribute.s();
      for (const std::int64_t integer : attribute.ints()) value.push_back(integer);
    }
    layers.push_back(std::move(layer));
  }
  return layers;
}

}  // namespace

std::map<Path, std::string> bundle_files(std::span<const Model> models, const std::string& name,
                                         AxisOrder onnx_order) {
  const DataPlan plan = joint_plan(models);
  const auto& task = part_of<NetworkTask>(plan.network.task);
  require(plan.network.has_decoder() && task.readout(plan.network) != Readout::none,
          "a bundle is for a model that segments; export this one as FILE.onnx");
  Json planned = json_of(plan);
  for (const auto& [low, median, high] : models.front().norms)
    planned["norms"].push_back({low, median, high});
  const onnx::GraphProto graph = onnx_graph(models);
  std::string weights = state_dict_bytes(graph);
  const std::string id = concat(std::hex, checksum(weights, checksum(json_text(planned))));
  planned["id"] = id;
  std::map<Path, std::string> files{
      {"LICENSE",
       concat("The files in models/ come from someone's training data. Whoever trained them sets "
              "their terms,\nand has stated none here.\n\nThe other files come from voxtrain, "
              "under this licence:\n\n",
              embedded::licence[0].text)},
      {"configs/metadata.json", json_text(metadata_of(plan, name))},
      {"models/plan.json", json_text(planned)},
      {"models/layers.json", json_text(layers_of(graph))}};
  files["models/model.pt"] = std::move(weights);
  files["models/model.onnx"] = onnx_bytes(models, onnx_order);
  for (const auto& [path, text] : embedded::bundle_files) files[path] = text;
  std::string& config = files.at("configs/inference.json");
  constexpr std::string_view blank = "MODEL_ID";
  config.replace(config.find(blank), blank.size(), id);
  return files;
}

}  // namespace voxtrain
