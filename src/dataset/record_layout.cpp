#include "voxtrain/dataset/record_layout.hpp"

#include "voxtrain/base/error.hpp"
#include "voxtrain/image/voxel_types.hpp"
#include "voxtrain/plan/json.hpp"

namespace voxtrain {
namespace {

/// The name of a feature, or a list of numbers or of such names.
std::vector<RecordLayout::Number> numbers_from(const Json& json) {
  std::vector<RecordLayout::Number> numbers;
  for (const Json& entry : json.is_array() ? json : Json::array({json})) {
    if (!entry.is_null())
      numbers.push_back(entry.is_string()
                            ? RecordLayout::Number{.feature = entry.get<std::string>()}
                            : RecordLayout::Number{entry.get<double>()});
  }
  return numbers;
}

}  // namespace

RecordLayout record_layout_from(const Json& json) {
  const std::vector<std::string> keys{"files",     "image", "image_type", "mask",
                                      "mask_type", "class", "shape",      "spacing",
                                      "axes",      "case",  "group"};
  for (const auto& [key, value] : json.items()) {
    require(std::ranges::count(keys, key) > 0, R"("tfrecords" has the unknown key ")", key,
            "\"; did you mean \"", nearest_word(key, keys).value_or("image"), "\"?");
  }
  const RecordLayout layout{.files = json.value("files", "*.tfrec*"),
                            .image = {json.at("image"), json.value("image_type", "")},
                            .mask = {json.value("mask", ""), json.value("mask_type", "")},
                            .class_feature = json.value("class", ""),
                            .case_feature = json.value("case", ""),
                            .group_feature = json.value("group", ""),
                            .shape = numbers_from(json.value("shape", Json())),
                            .spacing = numbers_from(json.value("spacing", Json::array())),
                            .axes = json.value("axes", "zyx")};
  require(layout.mask.feature.empty() != layout.class_feature.empty(),
          R"("tfrecords" must name either a "mask" or a "class" feature)");
  require(std::ranges::is_permutation(layout.axes, std::string_view("zyx")),
          R"("axes" must be an order of z, y and x, such as "zyx")");
  for (const std::string& type : {layout.image.type, layout.mask.type})
    require(type.empty() || voxel_type_named(type) != nullptr, '"', type,
            "\" is not a voxel type; give uint8, int16, float32 or the like");
  return layout;
}

}  // namespace voxtrain
