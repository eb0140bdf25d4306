#include "voxtrain/net/input.hpp"

#include "voxtrain/net/network_task.hpp"

namespace voxtrain {
namespace {

void append_curve(Graph& graph, Ops& ops, const ChangedPlanes& changed, IntensityCurve curve) {
  const auto measure = [&] {
    const CurvedPlanes measured{
        changed, curve, graph.array(DType::f32, 4 * changed.planes.batch, Lifetime::transient)};
    ops.emplace_back(MeasurePlanes{measured, {.count = changed.planes.extent[0]}});
    return measured;
  };
  const CurvedPlanes before = measure();
  ops.emplace_back(ApplyCurve{before});
  if (curve != IntensityCurve::contrast)
    ops.emplace_back(RestoreMoments{measure(), before.statistics});
}

}  // namespace

CropInputs declare_crops(Graph& graph, int samples, int channels, const Extent& largest_crop) {
  return {.geometries = graph.records<SampleGeometry>(samples),
          .intensities = graph.records<IntensityChange>(samples * channels),
          .images = graph.like({.type = DType::f16,
                                .batch = samples,
                                .extent = largest_crop,
                                .channels = channels,
                                .pitch = channels},
                               Lifetime::persistent)};
}

Tensor input_from_crops(Graph& graph, Ops& ops, const CropInputs& crops, const Extent& patch,
                        bool all_changes) {
  const int samples = crops.images.batch;
  const int channels = crops.images.channels;
  const ChangedPlanes changed{
      graph.planes(DType::f32, samples * channels, patch, Lifetime::transient),
      crops.intensities,
      {patch}};
  ops.emplace_back(ResampleImage{changed, crops.images, crops.geometries});
  if (all_changes) {
    ops.emplace_back(Blur{changed});
    append_curve(graph, ops, changed, IntensityCurve::contrast);
    ops.emplace_back(LowResolution{changed});
    append_curve(graph, ops, changed, IntensityCurve::inverted_gamma);
    append_curve(graph, ops, changed, IntensityCurve::gamma);
    ops.emplace_back(RestoreZeros{{changed, crops.images, crops.geometries}});
  }
  const Tensor input = graph.activation(samples, patch, channels);
  ops.emplace_back(Interleave{changed.planes, input});
  return input;
}

Warp Warp::zoomed(double zoom) const {
  Warp warp{matrix, interpolated || zoom != 1};
  for (auto& row : warp.matrix) {
    for (double& entry : row) entry *= zoom;
  }
  return warp;
}

SampleGeometry place_patch(const Box& patch, const Warp& warp, const Box& crop) {
  SampleGeometry geometry{.crop = crop.extent, .interpolated = warp.interpolated ? 1 : 0};
  for (int axis = 0; axis < 3; ++axis) {
    double offset = patch.start[axis] + (patch.extent[axis] - 1) / 2.0 - crop.start[axis];
    for (int along = 0; along < 3; ++along) {
      geometry.patch_to_crop[axis][along] = static_cast<float>(warp.matrix[axis][along]);
      offset -= warp.matrix[axis][along] * (patch.extent[along] - 1) / 2;
    }
    geometry.patch_to_crop[axis][3] = static_cast<float>(offset);
  }
  return geometry;
}

double zoom_to_fit(const Extent& scan, const Extent& patch) {
  return std::max(
      {1.0, 1.0 * scan[0] / patch[0], 1.0 * scan[1] / patch[1], 1.0 * scan[2] / patch[2]});
}

AugmentedBatch::AugmentedBatch(Graph& graph, const NetworkPlan& plan, int samples,
                               const Extent& largest_crop)
    : crops(declare_crops(graph, samples, plan.input_channels, largest_crop)) {
  const auto& task = part_of<NetworkTask>(plan.task);
  Tensor targets = task.fetched_targets(plan, largest_crop);
  targets.batch = samples;
  crops.masks = graph.like(targets, Lifetime::persistent);
  input = input_from_crops(graph, ops, crops, plan.patch, true);
  labels = task.labels_from_crops(graph, *this);
}

}  // namespace voxtrain
