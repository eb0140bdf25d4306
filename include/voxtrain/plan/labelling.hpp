// What a dataset's targets mean.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "voxtrain/image/structure_tags.hpp"

namespace voxtrain {

/// Class i of the network is entry i of the plan's labels. In masks the first is the background, 0;
/// the values of classes, findings and numbers are 0, 1, 2 and so on.
struct LabelPlan {
  std::string name;
  int value = 0;  ///< in the user's masks

  bool operator==(const LabelPlan&) const = default;
};

constexpr int max_label_value = 65535;

/// Labels that are predicted and scored as one. Regions may overlap.
struct RegionPlan {
  std::string name;
  std::vector<int> values;
  int painted = 0;  ///< the value that a prediction gives it, over the regions before it

  bool operator==(const RegionPlan&) const = default;
};

struct Labelling {
  std::vector<LabelPlan> labels;
  std::vector<RegionPlan> regions;
  std::optional<int> ignored;  ///< the value of voxels that nobody labelled
  // These are for reading DICOM's structures.
  std::map<std::string, std::vector<std::string>> structures;  ///< patterns, by label or region
  std::vector<std::string> optional_structures;         ///< the labels that a case may be without
  std::map<std::string, StructureTags> structure_tags;  ///< for writing them, by label or region
  std::vector<std::string> undrawn_structures;  ///< the labels that are not drawn where one lacks
  // These are for reading any mask.
  std::map<int, int> label_map;           ///< what the values in the files become
  std::vector<std::string> labels_drawn;  ///< in a case that lists none; empty for all

  /// The regions, or else each label but the background as a region of its own.
  [[nodiscard]] std::vector<RegionPlan> scored() const;
  /// Those of the regions, or else of all labels.
  [[nodiscard]] std::vector<std::string> output_names() const;
  /// The output that the first of `scored` is.
  [[nodiscard]] std::size_t first_scored() const { return regions.empty() ? 1 : 0; }
  [[nodiscard]] std::size_t outputs() const {
    return regions.empty() ? labels.size() : regions.size();
  }
  /// Of a value among the labels.
  [[nodiscard]] int index_of(int value) const;
  bool operator==(const Labelling&) const = default;
};

/// Where a name that the user gave to `option` is among `names`. Case and punctuation may differ.
std::size_t find_label(const std::vector<std::string>& names, const std::string& name,
                       const char* option);

}  // namespace voxtrain
