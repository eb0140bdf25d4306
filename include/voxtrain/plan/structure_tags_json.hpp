// A structure's tags, as dataset.json and the plan both have them.
#pragma once

#include "voxtrain/plan/json.hpp"

namespace voxtrain {

Json json_of(const StructureTags& tags);
/// Refuses what DICOM could not hold. `label` is for the message.
StructureTags structure_tags_from(const Json& json, const std::string& label);

}  // namespace voxtrain
