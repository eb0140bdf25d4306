// The shape of a network, and the rules that derive it from the data.
#pragma once

#include <optional>
#include <vector>

#include "voxtrain/base/extent.hpp"

namespace voxtrain {

struct Stage {
  int channels = 0;
  Extent kernel{3, 3, 3};
  Extent stride{1, 1, 1};  ///< on the way in

  bool operator==(const Stage&) const = default;
};

struct NetworkPlan {
  int input_channels = 1;
  int classes = 2;  ///< with the background
  Extent patch{};
  std::vector<Stage> stages;

  bool operator==(const NetworkPlan&) const = default;
};

/// What planning needs to know of a dataset, after resampling.
struct DataShape {
  Spacing spacing{1, 1, 1};
  Extent median_extent{};
  int channels = 1;
  int classes = 2;
};

/// The largest patch, up to the median case, whose activations stay within those of a 128³ one.
NetworkPlan plan_network(const DataShape& data);

/// The batch that fills the same budget, but covers at most a twentieth of the data.
int plan_batch_size(const NetworkPlan& network, double dataset_voxels);

/// The user's choices; what is empty stays as planned.
struct NetworkOverrides {
  std::optional<Extent> patch;
  std::vector<int> channels;
};

NetworkPlan with_overrides(NetworkPlan network, const Spacing& spacing,
                           const NetworkOverrides& overrides);

std::vector<int> channels_of(const NetworkPlan& network);

/// What the patch's sides must be multiples of.
Extent total_stride(const std::vector<Stage>& stages);

/// Refuses a plan that no network can be built from.
void check_plan(const NetworkPlan& network);

/// "patch 40x56x40, channels 32,64,128,256"
std::string show(const NetworkPlan& network);

}  // namespace voxtrain
