#include "voxtrain/plan/json.hpp"

#include <algorithm>

#include "voxtrain/base/error.hpp"

namespace voxtrain {
namespace {

/// The terms for RTROIInterpretedType (PS3.3, C.8.8.8).
std::string roi_type_from(const Json& json) {
  const std::vector<std::string> types = split(
      "GTV CTV PTV ORGAN OAR EXTERNAL AVOIDANCE TREATED_VOLUME IRRAD_VOLUME BOLUS MARKER "
      "REGISTRATION ISOCENTER CONTRAST_AGENT CAVITY BRACHY_CHANNEL BRACHY_ACCESSORY BRACHY_SRC_APP "
      "BRACHY_CHNL_SHLD SUPPORT FIXATION DOSE_REGION CONTROL DOSE_MEASUREMENT",
      ' ');
  const std::string given = json.is_string() ? lower_case(trimmed(json.get<std::string>())) : "";
  const auto found = std::ranges::find(types, given, lower_case);
  require(found != types.end(), "give one of ", join(types, ", "));
  return *found;
}

Concept concept_from(const Json& json) {
  constexpr const char* remedy =
      R"(give it like {"scheme": "SCT", "value": "10200004", "meaning": "Liver"})";
  require(json.is_object() && json.size() == 3, remedy);
  const auto part = [&](const char* key, std::size_t most) {
    const Json entry = json.value(key, Json());
    require(entry.is_string() || entry.is_number_unsigned(), remedy);
    std::string text = entry.is_string() ? trimmed(entry.get<std::string>()) : entry.dump();
    const auto is_barred = [](unsigned char byte) { return byte < ' ' || byte == '\\'; };
    require(!text.empty() && text.size() <= most && std::ranges::none_of(text, is_barred),
            "give it a \"", key, "\" of from 1 to ", most, " bytes, without a backslash");
    return text;
  };
  return {part("scheme", 16), part("value", 64), part("meaning", 64)};
}

std::array<int, 3> srgb_from(const Json& json) {
  const std::string text = json.is_string() ? lower_case(json.get<std::string>()) : "";
  if (text.size() == 7 && text[0] == '#' &&
      text.find_first_not_of("0123456789abcdef", 1) == std::string::npos) {
    const auto part = [&](int at) { return std::stoi(text.substr(at, 2), nullptr, 16); };
    return {part(1), part(3), part(5)};
  }
  const auto is_a_byte = [](const Json& part) { return part.is_number_unsigned() && part <= 255; };
  require(json.is_array() && json.size() == 3 && std::ranges::all_of(json, is_a_byte),
          R"(give it like "#ff8000" or [255, 128, 0])");
  return json;
}

Json json_of_concept(const Concept& entry) {
  return {{"scheme", entry.scheme}, {"value", entry.value}, {"meaning", entry.meaning}};
}

}  // namespace

Json json_of(const StructureTags& tags) {
  Json json = Json::object();
  if (!tags.type.empty()) json["type"] = tags.type;
  if (tags.code) json["code"] = json_of_concept(*tags.code);
  if (tags.category) json["category"] = json_of_concept(*tags.category);
  if (tags.colour) json["colour"] = *tags.colour;
  return json;
}

StructureTags structure_tags_from(const Json& json, const std::string& label) {
  require(json.is_object(), R"(under "structure_tags", ")", label,
          R"(" must be like {"type": "GTV", "colour": "#ff0000"})");
  StructureTags tags;
  for (const auto& [key, value] : json.items()) {
    try {
      if (key == "type") {
        tags.type = roi_type_from(value);
      } else if (key == "code" || key == "category") {
        (key == "code" ? tags.code : tags.category) = concept_from(value);
      } else {
        require(key == "colour" || key == "color", "the keys are type, code, category and colour");
        tags.colour = srgb_from(value);
      }
    } catch (const Error& error) {
      fail(R"(under "structure_tags", ")", label, "\" has the ", key, ' ', abridged(value.dump()),
           "; ", error.what());
    }
  }
  return tags;
}

}  // namespace voxtrain
