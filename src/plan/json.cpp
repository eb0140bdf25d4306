#include "voxtrain/plan/json.hpp"
#include <algorithm>

#include "voxtrain/base/error.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

constexpr std::array<std::string_view, 6> normalisation_names{"clipped", "per_case",   "nonzero",
                                                              "none",    "unit_range", "rgb"};

constexpr const char* given_model = "given";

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

Json json_from(const SourcePlan& source) {
  Json json{{"axes", source.axes},
            {"series", source.series},
            {"resamples", source.resamples},
            {"trusts_indices", source.trusts_indices},
            {"lacks_geometry", source.lacks_geometry}};
  if (source.spacing) json["spacing"] = *source.spacing;
  if (!source.units.empty()) json["units"] = source.units;
  if (source.joins_datasets) json["joins_datasets"] = true;
  for (const auto& [name, title] : source.columns) json["columns"][name] = title;
  return json;
}

SourcePlan source_from(const Json& json) {
  return {
      json.contains("spacing") ? std::optional(json.at("spacing").get<Spacing>()) : std::nullopt,
      json.value("axes", ""),
      json.value("series", ""),
      json.value("resamples", false),
      json.value("trusts_indices", false),
      json.value("lacks_geometry", false),
      json.value("units", ""),
      json.value("columns", ColumnTitles()),
      json.value("joins_datasets", false)};
}

void make_utf8(Json& json) {
  if (json.is_string()) json = name_as_utf8(json.get<std::string>());
  if (!json.is_structured()) return;
  for (Json& value : json) make_utf8(value);
  if (!json.is_object()) return;
  // As a list, since inserting by key searches all the keys so far.
  std::vector<std::pair<std::string, Json>> entries;
  for (auto& [key, value] : json.get_ref<Json::object_t&>())
    entries.emplace_back(name_as_utf8(key), std::move(value));
  json = Json::object_t(std::make_move_iterator(entries.begin()),
                        std::make_move_iterator(entries.end()));
}

}  // namespace

std::string json_text(Json json) {
  make_utf8(json);
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json json_of(const NetworkPlan& network) {
  Json stages = Json::array();
  for (const Stage& stage : network.stages) {
    stages.push_back(
        {{"channels", stage.channels}, {"kernel", stage.kernel}, {"stride", stage.stride}});
    if (network.architecture != Architecture::unet || stage.blocks != Stage().blocks)
      stages.back()["blocks"] = stage.blocks;
  }
  Json json{{"model", network.traits().name},
            {"input_channels", network.input_channels},
            {"classes", network.classes},
            {"patch", network.patch},
            {"stages", stages}};
  if (!network.regions.empty()) json["regions"] = network.regions;
  if (network.is_lean) json["lean"] = true;
  if (network.pools_skips) json["pools_skips"] = true;
  if (network.task != network.traits().usual_task) json["task"] = traits_of(network.task).name;
  if (network.given) json.update({{"model", given_model}, {"given", json_of(*network.given)}});
  return json;
}

NetworkPlan network_from(const Json& json) {
  const bool is_given = json.at("model") == given_model;
  const auto architecture = is_given ? Architecture() : architecture_named(json.at("model"));
  if (!architecture) fail("unknown model ", json.at("model").dump());
  NetworkPlan network{.architecture = *architecture,
                      .input_channels = json.at("input_channels"),
                      .classes = json.at("classes"),
                      .patch = json.at("patch"),
                      .regions = json.value("regions", Json::array()),
                      .is_lean = json.value("lean", false),
                      .pools_skips = json.value("pools_skips", false)};
  for (const Json& stage : json.at("stages"))
    network.stages.push_back({stage.at("channels"), stage.at("kernel"), stage.at("stride"),
                              stage.value("blocks", Stage().blocks)});
  if (const std::string name = json.value("task", ""); json.contains("task")) {
    const auto* known = std::ranges::find(task_traits, name, &TaskTraits::name);
    require(known != task_traits.end(), "unknown task ", name);
    network.task = known->task;
  }
  if (is_given) network.given = nodes_from(json.at("given"));
  check_plan(network);
  return network;
}

Json json_of(const std::vector<ChannelPlan>& channels) {
  Json list = Json::array();
  for (const ChannelPlan& channel : channels) {
    list.push_back(
        {{"name", channel.name},
         {"normalisation", normalisation_names[static_cast<int>(channel.normalisation)]}});
    if (channel.normalisation == Normalisation::clipped) {
      list.back().update({{"low", channel.low},
                          {"high", channel.high},
                          {"mean", channel.mean},
                          {"deviation", channel.deviation}});
    }
  }
  return list;
}

std::vector<ChannelPlan> channel_plans_from(const Json& json) {
  std::vector<ChannelPlan> channels;
  for (const Json& channel : json) channels.push_back(channel_from(channel));
  return channels;
}

Json json_of(const PostProcessing& post) {
  return {{"keep_largest", post.keep_largest},
          {"least_volume", post.least_volume},
          {"threshold", post.threshold}};
}

PostProcessing post_processing_from(const Json& json) {
  if (json.is_null()) return {};
  return {json.at("keep_largest"), json.at("least_volume"), json.at("threshold")};
}

Json json_of(const DataPlan& plan) {
  Json labels = Json::array();
  for (const LabelPlan& label : plan.labels)
    labels.push_back({{"name", label.name}, {"value", label.value}});
  Json json{{"spacing", plan.spacing},
            {"channels", json_of(plan.channels)},
            {"labels", labels},
            {"median_extent", plan.median_extent},
            {"network", json_of(plan.network)},
            {"batch_size", plan.batch_size},
            {"mirror_axes", plan.mirror_axes}};
  // A plan's text is hashed, so one that uses none of these must not gain their keys.
  for (const RegionPlan& region : plan.regions)
    json["regions"].push_back(
        {{"name", region.name}, {"values", region.values}, {"painted", region.painted}});
  if (plan.ignored) json["ignored"] = *plan.ignored;
  if (plan.resamples_channels) json["resamples_channels"] = true;
  for (const auto& [value, millilitres] : plan.specks) {
    json["keep_largest"].push_back(value);
    if (std::isfinite(millilitres)) json["speck_ml"][concat(value)] = millilitres;
  }
  if (plan.post != PostProcessing()) json["post_processing"] = json_of(plan.post);
  if (plan.averaged_from) json["averaged_from"] = *plan.averaged_from;
  if (plan.keeps_slices) json["keeps_slices"] = true;
  if (plan.are_pictures) json["pictures"] = true;
  for (const auto& [mean, deviation] : plan.scales)
    json["scales"].push_back({{"mean", mean}, {"deviation", deviation}});
  if (!plan.thresholds.empty()) json["thresholds"] = plan.thresholds;
  if (!plan.prior_shifts.empty()) json["prior_shifts"] = plan.prior_shifts;
  if (!plan.structures.empty()) json["structures"] = plan.structures;
  if (!plan.optional_structures.empty()) json["optional_structures"] = plan.optional_structures;
  if (!plan.undrawn_structures.empty()) json["undrawn_structures"] = plan.undrawn_structures;
  if (!plan.label_map.empty()) json["label_map"] = plan.label_map;
  if (!plan.labels_drawn.empty()) json["labels_drawn"] = plan.labels_drawn;
  for (const auto& [name, tags] : plan.structure_tags) json["structure_tags"][name] = json_of(tags);
  if (plan.source != SourcePlan()) json["source"] = json_from(plan.source);
  return json;
}

std::string to_json_text(const DataPlan& plan) { return json_text(json_of(plan)); }

DataPlan parse_data_plan(const std::string& text, const std::string& source) try {
  const Json json = Json::parse(text);
  DataPlan plan{.spacing = json.at("spacing"),
                .median_extent = json.at("median_extent"),
                .network = network_from(json.at("network")),
                .batch_size = json.at("batch_size"),
                .mirror_axes = json.at("mirror_axes"),
                .resamples_channels = json.value("resamples_channels", false),
                .are_pictures = json.value("pictures", false),
                .keeps_slices = json.value("keeps_slices", false),
                .thresholds = json.value("thresholds", Json::array()),
                .prior_shifts = json.value("prior_shifts", Json::array()),
                .source = source_from(json.value("source", Json::object()))};
  for (const int value : json.value("keep_largest", std::vector<int>())) {
    require(value > 0 && value <= max_label_value, "it cleans a label that cannot be");
    plan.specks.push_back(
        {value, json.value("speck_ml", Json::object()).value(concat(value), HUGE_VAL)});
  }
  json.value("structures", Json::object()).get_to(plan.structures);
  json.value("optional_structures", Json::array()).get_to(plan.optional_structures);
  json.value("undrawn_structures", Json::array()).get_to(plan.undrawn_structures);
  json.value("label_map", Json::array()).get_to(plan.label_map);
  json.value("labels_drawn", Json::array()).get_to(plan.labels_drawn);
  plan.post = post_processing_from(json.value("post_processing", Json()));
  const Json tags = json.value("structure_tags", Json::object());
  for (const auto& [name, entry] : tags.items())
    plan.structure_tags[name] = structure_tags_from(entry, name);
  for (const Json& scale : json.value("scales", Json::array()))
    plan.scales.push_back({scale.at("mean"), scale.at("deviation")});
  for (const Json& region : json.value("regions", Json::array()))
    plan.regions.push_back({region.at("name"), region.at("values"), region.at("painted")});
  if (json.contains("ignored")) plan.ignored = json.at("ignored").get<int>();
  if (json.contains("averaged_from")) plan.averaged_from = json.at("averaged_from").get<Spacing>();
  plan.channels = channel_plans_from(json.at("channels"));
  for (const Json& label : json.at("labels"))
    plan.labels.push_back({label.at("name"), label.at("value")});
  require(std::ssize(plan.channels) == plan.network.input_channels &&
              plan.regions.size() == plan.network.regions.size() &&
              (!plan.regions.empty() || std::ssize(plan.labels) == plan.network.classes),
          "the network does not match the channels and labels");
  for (const std::size_t count :
       {plan.scales.size(), plan.thresholds.size(), plan.prior_shifts.size()})
    require(count == 0 || count == plan.labels.size(),
            "its scales or thresholds do not match its labels");
  return plan;
} catch (const std::exception& error) {
  fail(source, ": its plan is damaged (", error.what(), "); restore the file from a copy");
}

}  // namespace voxtrain
