// The shape of a network, and the rules that derive it from the data.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "voxtrain/base/extent.hpp"
#include "voxtrain/graph/nodes.hpp"
#include "voxtrain/net/task.hpp"

namespace voxtrain {

enum class Architecture : std::uint8_t {
  unet,
  resunet,  ///< a U-Net with a residual encoder
  resnet,   ///< that encoder alone, which classifies whole scans
};

struct ArchitectureTraits {
  const char* name;
  Task usual_task;  ///< which a file means if it names none
  bool is_residual;
  std::array<int, 4> blocks;  ///< of the first stages; deeper ones have as many as the last

  [[nodiscard]] constexpr bool sees_whole_scans() const { return !traits_of(usual_task).is_dense; }
};

/// A residual U-Net's depths are nnU-Net's.
inline constexpr std::array<ArchitectureTraits, 3> architectures{
    {{"unet", tasks::Segmentation(), false, {2, 2, 2, 2}},
     {"resunet", tasks::Segmentation(), true, {1, 3, 4, 6}},
     {"resnet", tasks::Classification(), true, {1, 1, 2, 2}}}};

constexpr const ArchitectureTraits& traits_of(Architecture architecture) {
  return architectures.at(static_cast<std::size_t>(architecture));
}

std::optional<Architecture> architecture_named(const std::string& name);

struct Stage {
  int channels = 0;
  Extent kernel{3, 3, 3};
  Extent stride{1, 1, 1};  ///< on the way in
  int blocks = 2;          ///< of the encoder: convolutions, or residual pairs of them

  bool operator==(const Stage&) const = default;
};

struct NetworkPlan {
  Architecture architecture = Architecture::unet;
  int input_channels = 1;
  int classes = 2;  ///< its outputs: the classes with the background, or the regions
  Extent patch{};
  std::vector<Stage> stages;
  /// If the outputs are regions that may overlap, the labels that make up each.
  std::vector<std::vector<int>> regions;
  /// A plain U-Net with one convolution in its first stage, and one in each of its decoder's.
  bool is_lean = false;
  Task task = traits_of(architecture).usual_task;
  /// As in nnU-Net's residual encoder, a pair's input is pooled and not sampled where it has a
  /// stride, and has a norm only where its channels change. The pooling is held in a filter of
  /// three taps.
  bool pools_skips = false;
  /// The user's own network, in the place of the architecture and the stages.
  std::optional<Network> given;

  [[nodiscard]] const ArchitectureTraits& traits() const { return traits_of(architecture); }
  [[nodiscard]] bool has_decoder() const { return traits_of(task).is_dense; }

  bool operator==(const NetworkPlan&) const = default;
};

/// What planning needs to know of a dataset, after resampling.
struct DataShape {
  Spacing spacing{1, 1, 1};
  Extent median_extent{};
  int channels = 1;
  int classes = 2;
};

/// The largest patch, up to the median case, whose activations stay within `scale` times those of a
/// 128³ one, or a 512² one if the cases are flat.
NetworkPlan plan_network(const DataShape& data, double scale = 1);

/// For a short run: a patch as near to the data's extent as its strides allow.
NetworkPlan plan_lean_network(const DataShape& data, int first_channels, Architecture architecture);

/// A classifier whose patch holds a scan of the data's extent.
NetworkPlan plan_classifier(const DataShape& data);

/// The batch that fills the same budget, but covers at most a twentieth of the data.
int plan_batch_size(const NetworkPlan& network, double dataset_voxels);

/// The user's choices; what is empty stays as planned.
struct NetworkOverrides {
  std::optional<Extent> patch;
  std::vector<int> channels;
  std::optional<Architecture> architecture;
  bool is_flat = false;  ///< it sees one slice at a time
  std::optional<Network> given;
};

/// Across which a volume is cut into slices: z, unless another axis is clearly coarser.
int slice_axis(const Spacing& spacing);

NetworkPlan with_overrides(NetworkPlan network, const Spacing& spacing,
                           const NetworkOverrides& overrides);

std::vector<int> channels_of(const NetworkPlan& network);

Extent total_stride(const std::vector<Stage>& stages);
/// What the patch's sides must be multiples of.
Extent patch_multiple(const NetworkPlan& network);
/// Along which a 2-D patch has one voxel; 0 for any other patch.
int flat_axis(const Extent& patch);

/// Refuses a plan that no network can be built from.
void check_plan(const NetworkPlan& network);

/// "unet, patch 40x56x40, channels 32,64,128,256"
std::string show(const NetworkPlan& network);

}  // namespace voxtrain
