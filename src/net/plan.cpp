#include "voxtrain/net/plan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "given.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/graph/tensor.hpp"
#include "voxtrain/net/network_task.hpp"

namespace voxtrain {
namespace {

constexpr int usual_first_channels = 32;
constexpr int most_channels = 320;
constexpr int planned_smallest_side = 4;
constexpr int longest_side = 4096;

/// Halves the finest axes stage by stage, so that voxels become cubes, until a side would fall
/// below `smallest_side`. A kernel spans an axis once that axis is nearly as fine as the finest.
std::vector<Stage> stages_for(Extent extent, Spacing spacing, int smallest_side, bool even_only) {
  for (int axis = 0; axis < 3; ++axis) {
    if (extent[axis] == 1) spacing[axis] = std::numeric_limits<double>::infinity();
  }
  std::vector<Stage> stages;
  Stage stage{.channels = usual_first_channels, .kernel = {1, 1, 1}};
  while (true) {
    double finest_to_halve = std::numeric_limits<double>::infinity();
    const auto can_halve = [&](int axis) {
      return extent[axis] >= 2 * smallest_side && !(even_only && extent[axis] % 2 != 0);
    };
    for (int axis = 0; axis < 3; ++axis) {
      if (spacing[axis] < 2 * std::ranges::min(spacing)) stage.kernel[axis] = 3;
      if (can_halve(axis)) finest_to_halve = std::min(finest_to_halve, spacing[axis]);
    }
    stages.push_back(stage);

    int halved_side = 0;
    for (int axis = 0; axis < 3; ++axis) {
      stage.stride[axis] = can_halve(axis) && spacing[axis] < 2 * finest_to_halve ? 2 : 1;
      if (stage.stride[axis] == 2) halved_side = extent[axis];
    }
    // A stage that halves a single short axis adds many weights and little context.
    if (voxels(stage.stride) == 1 || (voxels(stage.stride) == 2 && halved_side < 3 * smallest_side))
      return stages;
    for (int axis = 0; axis < 3; ++axis) {
      extent[axis] = divide_up(extent[axis], stage.stride[axis]);
      spacing[axis] *= stage.stride[axis];
    }
    stage.channels = std::min(2 * stage.channels, most_channels);
  }
}

/// The network for a patch of about `extent`, rounded up to suit its strides.
NetworkPlan network_around(const Extent& extent, const DataShape& data) {
  NetworkPlan network{.input_channels = data.channels,
                      .classes = data.classes,
                      .stages = stages_for(extent, data.spacing, planned_smallest_side, false)};
  const Extent multiple = total_stride(network.stages);
  for (int axis = 0; axis < 3; ++axis) network.patch[axis] = round_up(extent[axis], multiple[axis]);
  return network;
}

/// Even the smallest scans get a network of two stages.
Extent with_two_stages(Extent extent, const Spacing& spacing) {
  if (stages_for(extent, spacing, planned_smallest_side, false).size() < 2) {
    const bool stays_flat = is_flat(extent);
    for (int& length : extent) {
      if (length > 1 || !stays_flat) length = std::max(length, 3 * planned_smallest_side);
    }
  }
  return extent;
}

/// The values that the convolutions of a U-Net put out for one sample.
double activation_count(const NetworkPlan& network) {
  auto size = static_cast<double>(voxels(network.patch));
  double count = 0;
  for (const Stage& stage : network.stages) {
    size /= static_cast<double>(voxels(stage.stride));
    count += size * (5 * stage.channels + network.classes);
  }
  return count;
}

/// Sets the architecture, and how deep each stage is.
void deepen(NetworkPlan& network, Architecture architecture) {
  network.architecture = architecture;
  for (std::size_t i = 0; i < network.stages.size(); ++i)
    network.stages[i].blocks = network.traits().blocks[std::min<std::size_t>(i, 3)];
  network.is_lean = network.is_lean && !network.traits().is_residual;
  if (network.is_lean) network.stages.front().blocks = 1;
}

/// For one sample; a little over a 128³ patch's, so that many labels do not shrink that patch.
constexpr double activation_budget = 4.8e8;
/// Likewise for 512² pixels, of which a batch holds many.
constexpr double flat_activation_budget = 9e7;

}  // namespace

std::optional<Architecture> architecture_named(const std::string& name) {
  const auto* found = std::ranges::find(architectures, name, &ArchitectureTraits::name);
  if (found == architectures.end()) return std::nullopt;
  return static_cast<Architecture>(found - architectures.begin());
}

Extent total_stride(const std::vector<Stage>& stages) {
  Extent total{1, 1, 1};
  for (const Stage& stage : stages) {
    for (int axis = 0; axis < 3; ++axis) total[axis] *= stage.stride[axis];
  }
  return total;
}

Extent patch_multiple(const NetworkPlan& network) {
  if (!network.given) return total_stride(network.stages);
  if (!network.has_decoder() || network.given->patch) return {1, 1, 1};
  return turned(network.given->size_multiple(),
                network.given->dimensions == 2 ? flat_axis(network.patch) : 0);
}

int flat_axis(const Extent& patch) {
  return static_cast<int>(std::ranges::find(patch, 1) - patch.begin()) % 3;
}

NetworkPlan plan_network(const DataShape& data, double scale) {
  // Start from a cube in millimetres that is surely too large.
  const bool are_flat = is_flat(data.median_extent);
  const double side = (are_flat ? 1024 : 256) *
                      std::cbrt(scale * data.spacing[0] * data.spacing[1] * data.spacing[2]);
  Extent extent{};
  for (int axis = 0; axis < 3; ++axis) {
    const double wanted =
        std::min<double>({side / data.spacing[axis], 1.0 * data.median_extent[axis], longest_side});
    extent[axis] = std::max(static_cast<int>(std::lround(wanted)), 1);
  }
  extent = with_two_stages(extent, data.spacing);
  NetworkPlan network = network_around(extent, data);
  while (activation_count(network) >
         scale * (are_flat ? flat_activation_budget : activation_budget)) {
    // Shorten the axis along which the patch sees the most of a case.
    const auto coverage = [&](int axis) {
      return extent[axis] > 1 ? 1.0 * network.patch[axis] / data.median_extent[axis] : 0;
    };
    --extent[std::ranges::max({0, 1, 2}, {}, coverage)];
    network = network_around(extent, data);
  }
  return network;
}

NetworkPlan plan_lean_network(const DataShape& data, int first_channels,
                              Architecture architecture) {
  const Extent sides = with_two_stages(data.median_extent, data.spacing);
  NetworkPlan network = network_around(sides, data);
  // A small patch is halved a little further, so that its last stage sees across it.
  const std::size_t depth = std::max<std::size_t>(network.stages.size(), 4);
  network.stages = stages_for(sides, data.spacing, planned_smallest_side - 1, false);
  network.stages.resize(std::min(network.stages.size(), depth));
  for (Stage& stage : network.stages)
    stage.channels = stage.channels * first_channels / usual_first_channels;
  const Extent multiple = total_stride(network.stages);
  for (int axis = 0; axis < 3; ++axis)
    network.patch[axis] = (sides[axis] + multiple[axis] / 2) / multiple[axis] * multiple[axis];
  network.is_lean = true;
  deepen(network, architecture);
  return network;
}

NetworkPlan plan_classifier(const DataShape& data) {
  NetworkPlan network = network_around(with_two_stages(data.median_extent, data.spacing), data);
  // One label a scan supports fewer weights than one a voxel.
  for (Stage& stage : network.stages) stage.channels /= 2;
  network.task = traits_of(Architecture::resnet).usual_task;
  deepen(network, Architecture::resnet);
  return network;
}

int plan_batch_size(const NetworkPlan& network, double dataset_voxels) {
  const double by_memory = 2 * activation_budget / activation_count(network);
  const double by_data = 0.05 * dataset_voxels / static_cast<double>(voxels(network.patch));
  return std::max(2, static_cast<int>(std::lround(std::min(by_memory, by_data))));
}

int slice_axis(const Spacing& spacing) {
  return std::ranges::max({0, 1, 2}, {},
                          [&](int axis) { return spacing[axis] * (axis == 0 ? 1.2 : 1); });
}

NetworkPlan with_overrides(NetworkPlan network, const Spacing& spacing,
                           const NetworkOverrides& overrides) {
  if (overrides.given || network.given) return with_given(network, spacing, overrides);
  const NetworkPlan planned = network;
  const Architecture architecture = overrides.architecture.value_or(planned.architecture);
  // To pre-train it, a classifier's encoder is given a decoder for the while.
  require<UsageError>(architecture == planned.architecture || !traits_of(planned.task).has_labels ||
                          traits_of(architecture).sees_whole_scans() != planned.has_decoder(),
                      "--model ", traits_of(architecture).name, ": the store has ",
                      planned.has_decoder()
                          ? "masks; give unet or resunet"
                          : "a class or answers for each scan, and no masks; give resnet");
  Extent patch = overrides.patch.value_or(network.patch);
  if (overrides.is_flat) {
    const int across = is_flat(network.patch) ? flat_axis(network.patch) : slice_axis(spacing);
    // Two sides are given as if across z.
    if (patch[0] == 1) patch = turned(patch, across);
    patch[across] = 1;
  }
  if (patch != network.patch) {
    network.patch = patch;
    network.stages = stages_for(network.patch, spacing, planned_smallest_side, true);
  }
  const std::size_t wanted = overrides.channels.empty()
                                 ? std::max<std::size_t>(network.stages.size(), 2)
                                 : overrides.channels.size();
  if (wanted > network.stages.size()) network.stages = stages_for(network.patch, spacing, 2, true);
  require<UsageError>(
      wanted <= network.stages.size(), "a patch of ", show(network.patch),
      " cannot be halved often enough for ", wanted,
      " stages; give fewer --channels, or a larger --patch-size whose sides are multiples of ",
      1 << std::min<std::size_t>(wanted - 1, 12));
  network.stages.resize(wanted);
  for (std::size_t i = 0; i < wanted; ++i) {
    if (!overrides.channels.empty()) {
      network.stages[i].channels = overrides.channels[i];
    } else if (i < planned.stages.size() || !planned.has_decoder()) {
      network.stages[i].channels = planned.stages[std::min(i, planned.stages.size() - 1)].channels;
    }
  }
  if (network.stages != planned.stages || architecture != planned.architecture)
    deepen(network, architecture);
  check_plan(network);
  return network;
}

void check_plan(const NetworkPlan& network) {
  const auto within = [](int low, int high) {
    return [=](int value) { return value >= low && value <= high; };
  };
  const int least = part_of<NetworkTask>(network.task).readout(network) == Readout::softmax ? 2 : 1;
  require(within(least, max_classes)(network.classes), "a network needs from ", least, " to ",
          max_classes, " classes, not ", network.classes);
  for (const std::vector<int>& region : network.regions) {
    require(std::ssize(network.regions) == network.classes &&
                std::ranges::all_of(region, within(0, max_classes - 1)),
            "a network's regions do not match its outputs");
  }
  require(within(1, max_channels)(network.input_channels), "a network needs from 1 to ",
          max_channels, " input channels");
  require(network.given || within(2, 16)(static_cast<int>(network.stages.size())),
          "a network needs from 2 to 16 stages; give that many --channels");
  for (const Stage& stage : network.stages) {
    require(within(1, max_channels / 2)(stage.channels), "a stage needs from 1 to ",
            max_channels / 2, " channels, not ", stage.channels, "; change --channels");
    require(within(1, 64)(stage.blocks), "a stage has ", stage.blocks, " blocks");
    require(std::ranges::all_of(stage.stride, within(1, 2)) &&
                std::ranges::all_of(stage.kernel, [](int side) { return side == 1 || side == 3; }),
            "a stage has kernel ", show(stage.kernel), " and stride ", show(stage.stride));
  }
  const Extent multiple = patch_multiple(network);
  for (int axis = 0; axis < 3; ++axis) {
    require(
        within(1, longest_side)(network.patch[axis]) && network.patch[axis] % multiple[axis] == 0,
        "the patch ", show(network.patch), " must be a multiple of ", show(multiple),
        " with no side over ", longest_side, "; change --patch-size");
  }
  if (network.given) check_given(network);
}

std::vector<int> channels_of(const NetworkPlan& network) {
  std::vector<int> channels(network.stages.size());
  std::ranges::transform(network.stages, channels.begin(), &Stage::channels);
  return channels;
}

std::string show(const NetworkPlan& network) {
  if (network.given)
    return concat(network.given->name, ", patch ", show(network.patch), ", ",
                  counted(std::ssize(network.given->nodes) - 1, "node"));
  return concat(network.is_lean ? "lean " : "", network.traits().name, ", patch ",
                show(network.patch), ", channels ", join(channels_of(network), ","));
}

}  // namespace voxtrain
