// What `pack` decides about a dataset. A store holds it, and so does every model trained on it.
#pragma once

#include <string>
#include <vector>

#include "voxtrain/net/plan.hpp"
#include "voxtrain/store/channel_plan.hpp"
#include "voxtrain/store/labelling.hpp"

namespace voxtrain {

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
