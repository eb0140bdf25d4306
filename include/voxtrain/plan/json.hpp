// JSON, and the plan's form in it. The library's header is heavy: include this in few files.
#pragma once

#include <nlohmann/json.hpp>

#include "voxtrain/plan/data_plan.hpp"

namespace voxtrain {

using Json = nlohmann::ordered_json;

/// Indented. A name that is not UTF-8 is taken for Latin-1.
std::string json_text(Json json);

Json json_of(const NetworkPlan& network);
Json json_of(const std::vector<ChannelPlan>& channels);
Json json_of(const DataPlan& plan);
Json json_of(const PostProcessing& post);
PostProcessing post_processing_from(const Json& json);
std::vector<ChannelPlan> channel_plans_from(const Json& json);
NetworkPlan network_from(const Json& json);

/// Only what differs from the defaults.
Json json_of(const Network& network);
/// An error names the node and the cause. `other_keys` are the caller's to read.
Network nodes_from(const Json& json, const std::vector<std::string>& other_keys = {});
/// With a line for each node.
std::string network_text(const Json& json);

// A structure's tags, as dataset.json and the plan both have them.
Json json_of(const StructureTags& tags);
/// Refuses what DICOM could not hold. `label` is for the message.
StructureTags structure_tags_from(const Json& json, const std::string& label);

}  // namespace voxtrain
