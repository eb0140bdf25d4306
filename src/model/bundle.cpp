#include "voxtrain/model/bundle.hpp"

#include "bundle_texts.hpp"
#include "voxtrain/model/onnx.hpp"
#include "voxtrain/net/network_task.hpp"
#include "voxtrain/store/json.hpp"

namespace voxtrain {
namespace {

Json tensor_format(const char* format, const std::vector<std::string>& channels,
                   const Extent& patch) {
  Json names;
  for (std::size_t i = 0; i < channels.size(); ++i) names[concat(i)] = channels[i];
  return {{"type", "image"},
          {"format", format},
          {"modality", "n/a"},
          {"num_channels", channels.size()},
          {"spatial_shape", {patch[2], patch[1], patch[0]}},
          {"dtype", "float32"},
          {"value_range", Json::array()},
          {"is_patch_data", true},
          {"channel_def", names}};
}

Json metadata_of(const DataPlan& plan, const std::string& name) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const ChannelPlan& channel : plan.channels) inputs.push_back(channel.name);
  if (plan.regions.empty()) outputs.push_back(plan.labels.front().name);
  for (const RegionPlan& region : plan.scored()) outputs.push_back(region.name);
  return {
      {"version", "1.0.0"},
      {"changelog", {{"1.0.0", "Exported by voxtrain"}}},
      {"monai_version", "1.6.0"},
      {"pytorch_version", "2.0.0"},
      {"numpy_version", "1.26.0"},
      {"required_packages_version",
       {{"onnxruntime", "1.16.0"}, {"nibabel", "5.0.0"}, {"scipy", "1.10.0"}, {"fire", "0.5.0"}}},
      {"name", name},
      {"task",
       "Segmentation of " + join(std::span(outputs).subspan(plan.regions.empty() ? 1 : 0), ", ")},
      {"description", show(plan.network) + ", at " + show(plan.spacing)},
      {"authors", ""},
      {"copyright", ""},
      {"network_data_format",
       {{"inputs", {{"image", tensor_format("magnitude", inputs, plan.network.patch)}}},
        {"outputs", {{"pred", tensor_format("segmentation", outputs, plan.network.patch)}}}}}};
}

}  // namespace

std::map<Path, std::string> bundle_files(std::span<const Model> models, const std::string& name) {
  const DataPlan& plan = models.front().plan;
  const auto& task = part_of<NetworkTask>(plan.network.task());
  require(task.is_dense() && task.readout(plan.network) != Readout::none && !plan.are_pictures,
          "a bundle is for a model that segments volumes; export this one as FILE.onnx");
  return {{"models/model.onnx", onnx_bytes(models)},
          {"configs/metadata.json", json_text(metadata_of(plan, name))},
          {"configs/inference.json", bundle_texts::inference},
          {"scripts/__init__.py", "from . import pipeline\n"},
          {"scripts/pipeline.py", bundle_texts::pipeline},
          {"docs/README.md", bundle_texts::readme}};
}

}  // namespace voxtrain
