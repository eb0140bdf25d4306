#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace voxtrain {

/// Which features hold what. A name is empty if no feature does.
struct RecordLayout {
  struct Voxels {
    std::string feature;
    std::string type;  ///< of raw bytes; without it, bytes are a serialised tensor
  };
  /// A constant, or all the numbers of a feature.
  struct Number {
    double constant = 0;
    std::optional<std::string> feature;
  };

  std::string files;  ///< a pattern
  Voxels image;
  Voxels mask;
  std::string class_feature;
  std::string case_feature;
  std::string group_feature;
  std::vector<Number> shape;
  std::vector<Number> spacing;
  std::string axes;  ///< slowest first
};

/// From "tfrecords" in dataset.json.
RecordLayout record_layout_from(const nlohmann::ordered_json& json);

}  // namespace voxtrain
