#include "voxtrain/net/input.hpp"

#include "voxtrain/graph/samples.hpp"

namespace voxtrain {

CropInputs declare_crops(Graph& graph, int samples, int channels, const Extent& largest_crop) {
  return {.geometries = graph.records<SampleGeometry>(samples),
          .tones = graph.records<ChannelTone>(samples * channels),
          .images = graph.like({.type = DType::f16,
                                .batch = samples,
                                .extent = largest_crop,
                                .channels = channels,
                                .pitch = channels},
                               Lifetime::persistent)};
}

Tensor input_from_crops(Graph& graph, Ops& ops, const CropInputs& crops, const Extent& patch,
                        bool all_tones) {
  const int samples = crops.images.batch;
  const int channels = crops.images.channels;
  const TonedPlanes toned{graph.planes(DType::f32, samples * channels, patch, Lifetime::transient),
                          crops.tones};
  ops.emplace_back(ResampleImage{toned, crops.images, crops.geometries});
  if (all_tones) {
    ops.insert(ops.end(),
               {Blur{toned}, Retone{toned, Retone::Curve::contrast}, LowResolution{toned},
                Retone{toned, Retone::Curve::inverted_gamma}, Retone{toned, Retone::Curve::gamma},
                RestoreZeros{{toned, crops.images, crops.geometries}}});
  }
  const Tensor input = graph.activation(samples, patch, channels);
  ops.emplace_back(Interleave{toned.planes, input});
  return input;
}

double zoom_to_fit(const Extent& scan, const Extent& patch) {
  return std::max(
      {1.0, 1.0 * scan[0] / patch[0], 1.0 * scan[1] / patch[1], 1.0 * scan[2] / patch[2]});
}

AugmentedBatch::AugmentedBatch(Graph& graph, const NetworkPlan& plan, int samples,
                               const Extent& largest_crop)
    : crops(declare_crops(graph, samples, plan.input_channels, largest_crop)) {
  crops.masks = graph.planes(DType::u8, samples, plan.classifies() ? Extent{1, 1, 1} : largest_crop,
                             Lifetime::persistent);
  input = input_from_crops(graph, ops, crops, plan.patch, true);
  labels = crops.masks;
  if (plan.classifies()) return;
  labels = graph.planes(DType::u8, samples, plan.patch, Lifetime::transient);
  ops.emplace_back(ResampleLabels{crops.masks, crops.geometries, labels});
}

}  // namespace voxtrain
