#include "voxtrain/store/data_plan.hpp"

#include <algorithm>

#include "voxtrain/base/error.hpp"
#include "voxtrain/store/json.hpp"

namespace voxtrain {
namespace {

constexpr std::array<std::string_view, 3> normalisation_names{"clipped", "per_case", "nonzero"};

ChannelPlan channel_from(const Json& json) {
  const auto* found =
      std::ranges::find(normalisation_names, json.at("normalisation").get<std::string>());
  require(found != normalisation_names.end(), "unknown normalisation ", json.at("normalisation"));
  return {.name = json.at("name"),
          .normalisation = static_cast<Normalisation>(found - normalisation_names.begin()),
          .low = json.value("low", 0.0),
          .high = json.value("high", 0.0),
          .mean = json.value("mean", 0.0),
          .deviation = json.value("deviation", 1.0)};
}

std::string describe(const ChannelPlan& channel) {
  if (channel.normalisation == Normalisation::clipped) {
    return concat(channel.name, " (clipped to ", fixed(channel.low, 0), "..",
                  fixed(channel.high, 0), ", mean ", fixed(channel.mean, 1), ", deviation ",
                  fixed(channel.deviation, 1), ')');
  }
  return channel.name + (channel.normalisation == Normalisation::nonzero
                             ? " (z-score per case, where not zero)"
                             : " (z-score per case)");
}

}  // namespace

std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json json_of(const NetworkPlan& network) {
  Json stages = Json::array();
  for (const Stage& stage : network.stages)
    stages.push_back(
        {{"channels", stage.channels}, {"kernel", stage.kernel}, {"stride", stage.stride}});
  return {{"model", "unet"},
          {"input_channels", network.input_channels},
          {"classes", network.classes},
          {"patch", network.patch},
          {"stages", stages}};
}

NetworkPlan network_from(const Json& json) {
  require(json.at("model") == "unet", "unknown model ", json.at("model"));
  NetworkPlan network{.input_channels = json.at("input_channels"),
                      .classes = json.at("classes"),
                      .patch = json.at("patch")};
  for (const Json& stage : json.at("stages"))
    network.stages.push_back({stage.at("channels"), stage.at("kernel"), stage.at("stride")});
  check_plan(network);
  return network;
}

Json json_of(const DataPlan& plan) {
  Json channels = Json::array();
  for (const ChannelPlan& channel : plan.channels) {
    channels.push_back(
        {{"name", channel.name},
         {"normalisation", normalisation_names[static_cast<int>(channel.normalisation)]}});
    if (channel.normalisation == Normalisation::clipped) {
      channels.back().update({{"low", channel.low},
                              {"high", channel.high},
                              {"mean", channel.mean},
                              {"deviation", channel.deviation}});
    }
  }
  Json labels = Json::array();
  for (const LabelPlan& label : plan.labels)
    labels.push_back({{"name", label.name}, {"value", label.value}});
  return {{"spacing", plan.spacing},
          {"channels", channels},
          {"labels", labels},
          {"median_extent", plan.median_extent},
          {"network", json_of(plan.network)},
          {"batch_size", plan.batch_size},
          {"mirror_axes", plan.mirror_axes}};
}

std::string to_json_text(const DataPlan& plan) { return json_text(json_of(plan)); }

DataPlan parse_data_plan(const std::string& text, const std::string& source) try {
  const Json json = Json::parse(text);
  DataPlan plan{.spacing = json.at("spacing"),
                .median_extent = json.at("median_extent"),
                .network = network_from(json.at("network")),
                .batch_size = json.at("batch_size"),
                .mirror_axes = json.at("mirror_axes")};
  for (const Json& channel : json.at("channels")) plan.channels.push_back(channel_from(channel));
  for (const Json& label : json.at("labels"))
    plan.labels.push_back({label.at("name"), label.at("value")});
  require(std::ssize(plan.channels) == plan.network.input_channels &&
              std::ssize(plan.labels) == plan.network.classes,
          "the network does not match the channels and labels");
  return plan;
} catch (const std::exception& error) {
  fail(source, ": its plan is damaged (", error.what(), "); restore the file from a copy");
}

std::string show_axes(const AxisSet& axes) {
  std::vector<const char*> names;
  for (int axis = 0; axis < 3; ++axis) {
    if (axes[axis]) names.push_back(axis_names[axis]);
  }
  return names.empty() ? "none" : join(names, ",");
}

std::string describe(const DataPlan& plan) {
  std::vector<std::string> channels;
  std::vector<std::string> labels;
  std::vector<std::string> kernels;
  std::vector<std::string> strides;
  for (const ChannelPlan& channel : plan.channels) channels.push_back(describe(channel));
  for (const LabelPlan& label : plan.labels) labels.push_back(concat(label.value, ' ', label.name));
  for (const Stage& stage : plan.network.stages) {
    kernels.push_back(show(stage.kernel));
    strides.push_back(show(stage.stride));
  }
  return concat("channels:     ", join(channels, ", "), "\nlabels:       ", join(labels, ", "),
                "\nspacing:      ", show(plan.spacing), " (z, y, x)",
                "\nmedian case:  ", show(plan.median_extent),
                "\nnetwork:      ", show(plan.network), "\nkernels:      ", join(kernels, ", "),
                "\nstrides:      ", join(strides, ", "),
                "\nmay mirror:   ", show_axes(plan.mirror_axes), '\n');
}

}  // namespace voxtrain
