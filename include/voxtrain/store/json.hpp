// JSON, and the plan's form in it. The library's header is heavy: include this in few files.
#pragma once

#include <nlohmann/json.hpp>

#include "voxtrain/store/data_plan.hpp"

namespace voxtrain {

using Json = nlohmann::ordered_json;

/// Indented. Bytes of a name that are not UTF-8 are replaced, rather than refused.
std::string json_text(const Json& json);

Json json_of(const NetworkPlan& network);
Json json_of(const DataPlan& plan);
NetworkPlan network_from(const Json& json);

}  // namespace voxtrain
