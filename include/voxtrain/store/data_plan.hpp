// What `pack` decides about a dataset. A store holds it, and so does every model trained on it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "voxtrain/net/plan.hpp"

namespace voxtrain {

enum class Normalisation : std::uint8_t {
  clipped,   ///< CT: clipped and scaled by the dataset's foreground
  per_case,  ///< to zero mean and unit deviation
  nonzero,   ///< likewise over the voxels that are not zero in every channel; the rest stay zero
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

/// Class i of the network is entry i of the plan's labels; the first is the background, 0.
struct LabelPlan {
  std::string name;
  int value = 0;  ///< in the user's masks

  bool operator==(const LabelPlan&) const = default;
};

constexpr int max_label_value = 65535;

struct DataPlan {
  Spacing spacing{1, 1, 1};
  std::vector<ChannelPlan> channels;
  std::vector<LabelPlan> labels;
  Extent median_extent{};
  NetworkPlan network;
  int batch_size = 2;
  /// The axes along which a flip does not swap two labels' places.
  AxisSet mirror_axes{};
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
