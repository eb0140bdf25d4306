// What `pack` decides about a dataset. A store holds it, and so does every model trained on it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "voxtrain/net/plan.hpp"

namespace voxtrain {

enum class Normalisation : std::uint8_t {
  clipped,   ///< CT: clipped and scaled by the dataset's foreground
  per_case,  ///< to zero mean and unit deviation
  nonzero,   ///< likewise over the voxels that are not zero in every channel; the rest stay zero
  none,
  unit_range,  ///< each case from 0 to 1
  rgb,         ///< divided by 255
};

struct ChannelPlan {
  std::string name;
  Normalisation normalisation = Normalisation::per_case;
  double low = 0;  ///< This and the rest are for `clipped`.
  double high = 0;
  double mean = 0;
  double deviation = 1;

  bool operator==(const ChannelPlan&) const = default;
};

/// Class i of the network is entry i of the plan's labels. In masks the first is the background, 0;
/// a classifier's values are 0, 1, 2 and so on.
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

/// What a dataset's masks mean.
struct Labelling {
  std::vector<LabelPlan> labels;
  std::vector<RegionPlan> regions;
  std::optional<int> ignored;  ///< the value of voxels that nobody labelled

  /// The regions, or else each label but the background as a region of its own.
  [[nodiscard]] std::vector<RegionPlan> scored() const;
  /// Of a value among the labels.
  [[nodiscard]] int index_of(int value) const;
  bool operator==(const Labelling&) const = default;
};

struct DataPlan : Labelling {
  Spacing spacing{1, 1, 1};
  std::vector<ChannelPlan> channels;
  Extent median_extent{};
  NetworkPlan network;
  int batch_size = 2;
  /// The axes along which a flip does not swap two labels' places.
  AxisSet mirror_axes{};
  /// In a model, the label values of which a prediction keeps only the largest component.
  std::vector<int> keep_largest;
};

std::string to_json_text(const DataPlan& plan);

/// `source` names the file in an error.
DataPlan parse_data_plan(const std::string& text, const std::string& source);

/// "si,ap,lr" or "none"
std::string show_axes(const AxisSet& axes);
constexpr std::array<const char*, 3> axis_names{"si", "ap", "lr"};

/// A few lines for a person.
std::string describe(const DataPlan& plan);

}  // namespace voxtrain
