// Augmentation and sliding windows.
#include <algorithm>
#include <cmath>
#include <numeric>

#include <utility>
#include "reference.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain::testing {
namespace {

using Point = std::array<double, 3>;

/// Calls `visit(voxel, weight)` for the eight voxels around `point`.
template <class Visit>
void for_each_corner(const Point& point, const Visit& visit) {
  for_each_position({2, 2, 2}, [&](Extent voxel) {
    double weight = 1;
    for (int axis = 0; axis < 3; ++axis) {
      voxel[axis] += static_cast<int>(std::floor(point[axis]));
      weight *= 1 - std::abs(point[axis] - voxel[axis]);
    }
    if (weight > 0) visit(voxel, weight);
  });
}

Point point_in_crop(const SampleGeometry& geometry, const Extent& at) {
  Point point{};
  for (int axis = 0; axis < 3; ++axis) {
    const auto& row = geometry.patch_to_crop[axis];
    point[axis] = double{row[0]} * at[0] + double{row[1]} * at[1] + double{row[2]} * at[2] + row[3];
  }
  return point;
}

/// Replaces each plane by `change(its values, its intensity)`.
template <class Change>
void change_planes(Reference& memory, const ChangedPlanes& op, const Change& change) {
  for (int plane = 0; plane < op.planes.batch; ++plane) {
    double* first = &memory.at(op.planes, plane, {}, 0);
    std::ranges::copy(change(std::vector(first, first + op.planes.voxels()),
                             memory.record<IntensityChange>(op.intensities, plane)),
                      first);
  }
}

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double deviation_of(std::vector<double> values) {
  const double mean = mean_of(values);
  for (double& value : values) value = (value - mean) * (value - mean);
  return std::sqrt(mean_of(values));
}

Extent in_patch(const Extent& start, const Extent& at) {
  return {start[0] + at[0], start[1] + at[1], start[2] + at[2]};
}

double strength_of(Reference& memory, const CurvedPlanes& op, int plane) {
  const auto& intensity = memory.record<IntensityChange>(op.intensities, plane);
  return std::array{intensity.contrast, intensity.gamma, intensity.inverted_gamma}.at(
      static_cast<int>(op.curve));
}

/// Replaces each value of the curve's planes by `change(value, plane)`.
template <class Change>
void change_curved(Reference& memory, const CurvedPlanes& op, const Change& change) {
  for_each_element(op.planes, [&](int plane, const Extent& at, int /*channel*/) {
    double& value = memory.at(op.planes, plane, at, 0);
    if (strength_of(memory, op, plane) != 1) value = change(value, plane);
  });
}

double resampled(Reference& memory, const ResampleImage& op, int plane, const Extent& at) {
  const int channels = op.crops.channels;
  const auto& geometry = memory.record<SampleGeometry>(op.geometries, plane / channels);
  const double* crop =
      &memory.at(op.crops, plane / channels, {}, 0) + plane % channels * voxels(geometry.crop);
  double value = 0;
  for_each_corner(point_in_crop(geometry, in_patch(op.place.start, at)),
                  [&](const Extent& voxel, double weight) {
                    if (contains(geometry.crop, voxel))
                      value += weight * crop[offset_of(voxel, geometry.crop)];
                  });
  return value;
}

}  // namespace

void apply(Reference& memory, const ResampleImage& op) {
  memory.fill(op.planes, [&](int plane, const Extent& at, int /*channel*/) {
    const auto& intensity = memory.record<IntensityChange>(op.intensities, plane);
    const double noise = Random(intensity.noise_key)
                             .fork(offset_of(in_patch(op.place.start, at), op.place.whole))
                             .normal();
    return (resampled(memory, op, plane, at) + intensity.noise * noise) * intensity.brightness;
  });
}

void apply(Reference& memory, const RestoreZeros& op) {
  memory.fill(op.planes, [&](int plane, const Extent& at, int /*channel*/) {
    const bool keeps_zeros = memory.record<IntensityChange>(op.intensities, plane).keeps_zeros != 0;
    return keeps_zeros && resampled(memory, op, plane, at) == 0
               ? 0
               : memory.at(op.planes, plane, at, 0);
  });
}

void apply(Reference& memory, const ResampleLabels& op) {
  memory.fill(op.labels, [&](int sample, const Extent& at, int /*channel*/) {
    const auto& geometry = memory.record<SampleGeometry>(op.geometries, sample);
    const double* crop = &memory.at(op.crops, sample, {}, 0);
    std::map<double, double> weights;
    for_each_corner(point_in_crop(geometry, in_patch(op.start, at)), [&](const Extent& voxel,
                                                                         double weight) {
      weights[contains(geometry.crop, voxel) ? crop[offset_of(voxel, geometry.crop)] : 0] += weight;
    });
    return std::ranges::max_element(
               weights, {}, [](const auto& entry) { return std::pair(entry.second, entry.first); })
        ->first;
  });
}

void apply(Reference& memory, const Blur& op) {
  const Extent& extent = op.planes.extent;
  change_planes(
      memory, op, [&](const std::vector<double>& values, const IntensityChange& intensity) {
        Extent radius{};
        for (int axis = 0; axis < 3; ++axis)
          radius[axis] = static_cast<int>(std::ceil(3 * intensity.blur[axis]));
        std::vector<double> blurred;
        for_each_position(extent, [&](const Extent& at) {
          double sum = 0;
          double total = 0;
          for_each_position(
              {2 * radius[0] + 1, 2 * radius[1] + 1, 2 * radius[2] + 1}, [&](Extent source) {
                double exponent = 0;
                for (int axis = 0; axis < 3; ++axis) {
                  const int distance = source[axis] - radius[axis];
                  if (distance != 0)
                    exponent -= std::pow(distance / double{intensity.blur[axis]}, 2) / 2;
                  source[axis] = std::clamp(at[axis] + distance, 0, extent[axis] - 1);
                }
                sum += std::exp(exponent) * values[offset_of(source, extent)];
                total += std::exp(exponent);
              });
          blurred.push_back(sum / total);
        });
        return blurred;
      });
}

void apply(Reference& memory, const LowResolution& op) {
  const Extent& extent = op.planes.extent;
  const Extent& whole = op.place.whole;
  const Extent& start = op.place.start;
  change_planes(
      memory, op, [&](const std::vector<double>& values, const IntensityChange& intensity) {
        Point coarse{};
        for (int axis = 0; axis < 3; ++axis)
          coarse[axis] =
              std::max(1.0, std::round(whole[axis] * double{intensity.resolution[axis]}));
        std::vector<double> result;
        for_each_position(extent, [&](const Extent& at) {
          Point point{};
          for (int axis = 0; axis < 3; ++axis)
            point[axis] =
                std::clamp((start[axis] + at[axis] + 0.5) * coarse[axis] / whole[axis] - 0.5, 0.0,
                           coarse[axis] - 1);
          double& sum = result.emplace_back();
          for_each_corner(point, [&](Extent voxel, double weight) {
            for (int axis = 0; axis < 3; ++axis)
              voxel[axis] = std::clamp(
                  static_cast<int>((voxel[axis] + 0.5) * whole[axis] / coarse[axis]) - start[axis],
                  0, extent[axis] - 1);
            sum += weight * values[offset_of(voxel, extent)];
          });
        });
        return result;
      });
}

void apply(Reference& memory, const MeasurePlanes& op) {
  for (int plane = 0; plane < op.planes.batch; ++plane) {
    std::vector<double> values;
    for_each_position(op.planes.extent, [&](const Extent& at) {
      const int slice = at[op.counted.axis] - op.counted.first;
      if (slice >= 0 && slice < op.counted.count)
        values.push_back(memory.at(op.planes, plane, at, 0));
    });
    std::array statistics{std::ranges::min(values), std::ranges::max(values), mean_of(values),
                          deviation_of(values)};
    if (strength_of(memory, op, plane) == 1) statistics = {};
    std::ranges::copy(statistics, &memory.at(op.statistics, 4 * plane));
  }
}

void apply(Reference& memory, const ApplyCurve& op) {
  change_curved(memory, op, [&](double value, int plane) {
    const double strength = strength_of(memory, op, plane);
    const double low = memory.at(op.statistics, 4 * plane);
    const double high = memory.at(op.statistics, 4 * plane + 1);
    const double mean = memory.at(op.statistics, 4 * plane + 2);
    if (op.curve == IntensityCurve::contrast)
      return std::clamp(mean + (value - mean) * strength, low, high);
    const double range = high - low + 1e-7;
    return op.curve == IntensityCurve::gamma
               ? std::pow(std::max(value - low, 0.0) / range, strength)
               : -std::pow(std::max(high - value, 0.0) / range, strength);
  });
}

void apply(Reference& memory, const RestoreMoments& op) {
  change_curved(memory, op, [&](double value, int plane) {
    const double* now = &memory.at(op.statistics, 4 * plane + 2);
    const double* before = &memory.at(op.before, 4 * plane + 2);
    return (value - now[0]) * before[1] / (now[1] + 1e-7) + before[0];
  });
}

void apply(Reference& memory, const Interleave& op) {
  memory.fill(op.output, [&](int sample, const Extent& at, int channel) {
    return memory.at(op.planes, sample * op.output.channels + channel, at, 0);
  });
}

void apply(Reference& memory, const HideBlocks& op) {
  for_each_element(op.input, [&](int sample, const Extent& at, int channel) {
    Extent block{};
    for (int axis = 0; axis < 3; ++axis)
      block[axis] = (op.place.start[axis] + at[axis]) / std::clamp(op.place.whole[axis] / 8, 4, 16);
    Random random = Random(memory.record<std::uint64_t>(op.keys, sample))
                        .fork(offset_of(block, op.place.whole));
    memory.at(op.labels, sample, at, channel) =
        random.uniform() < 0.6F ? std::exchange(memory.at(op.input, sample, at, channel), 0)
                                : std::nan("");
  });
}

void apply(Reference& memory, const AccumulateWindow& op) {
  const auto& window = memory.record<WindowPlacement>(op.placement, 0);
  const Extent& patch = op.logits.extent;
  for_each_element(op.logits, [&](int sample, const Extent& at, int label) {
    Extent place{};
    double exponent = 0;
    for (int axis = 0; axis < 3; ++axis) {
      place[axis] =
          window.start[axis] + (window.flipped[axis] != 0 ? patch[axis] - 1 - at[axis] : at[axis]);
      exponent -= std::pow((at[axis] - (patch[axis] - 1) / 2.0) / (patch[axis] / 8.0), 2) / 2;
    }
    if (!contains(window.volume, place)) return;
    const std::int64_t in_slice = offset_of({label, place[1], place[2]}, window.volume);
    double value = memory.at(op.logits, sample, at, label);
    if (op.readout == Readout::sigmoid) value = 1 / (1 + std::exp(-value));
    if (op.readout == Readout::softmax) value = softmax_at(memory, op.logits, sample, at)[label];
    memory.at(op.canvas, place[0] % patch[0] * op.canvas.voxels() + in_slice) +=
        std::exp(exponent) * value;
  });
}

}  // namespace voxtrain::testing
