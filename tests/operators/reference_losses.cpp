#include <cmath>
#include <numeric>

#include "reference.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain::testing {
namespace {

int label_at(Reference& memory, const Segmentation& op, int sample, Extent at) {
  for (int axis = 0; axis < 3; ++axis) at[axis] *= op.labels.extent[axis] / op.logits.extent[axis];
  return static_cast<int>(memory.at(op.labels, sample, at, 0));
}

/// For each sample, its voxels that are not ignored.
std::vector<double> labelled_voxels(Reference& memory, const Segmentation& op) {
  std::vector<double> counts(op.logits.batch);
  for_each_element(op.logits, [&](int sample, const Extent& at, int channel) {
    if (channel == 0 && label_at(memory, op, sample, at) != ignored_label) ++counts[sample];
  });
  return counts;
}

double* sums_of(Reference& memory, const Segmentation& op, int sample, int entry) {
  return &memory.at(op.sums, op.sums.elements() / op.logits.batch * sample + 2 * entry);
}

double dice_of(const double* sums) { return (2 * sums[0] + 1e-5) / (sums[1] + 1e-5); }

double dice_by_probability(const double* sums, double truth) {
  return (2 * truth - dice_of(sums)) / (sums[1] + 1e-5);
}

double sigmoid_of(double logit) { return 1 / (1 + std::exp(-logit)); }

}  // namespace

std::vector<double> softmax_at(Reference& memory, const Tensor& logits, int sample,
                               const Extent& position) {
  const double* first = &memory.at(logits, sample, position, 0);
  std::vector<double> probabilities(first, first + logits.channels);
  for (double& value : probabilities) value = std::exp(value);
  const double total = std::accumulate(probabilities.begin(), probabilities.end(), 0.0);
  for (double& value : probabilities) value /= total;
  return probabilities;
}

void apply(Reference& memory, const SegmentationLoss& op) {
  memory.fill(op.sums, [](auto...) { return 0.0; });
  const std::vector<double> counts = labelled_voxels(memory, op);
  double loss = 0;
  for_each_element(op.logits, [&](int sample, const Extent& at, int label) {
    if (label_at(memory, op, sample, at) == ignored_label) return;
    const double probability = softmax_at(memory, op.logits, sample, at)[label];
    const double truth = label_at(memory, op, sample, at) == label ? 1 : 0;
    sums_of(memory, op, sample, label)[0] += probability * truth;
    sums_of(memory, op, sample, label)[1] += probability + truth;
    loss -= truth * std::log(probability) / counts[sample];
  });
  for (int sample = 0; sample < op.logits.batch; ++sample) {
    for (int label = 1; label < op.logits.channels; ++label)
      loss -=
          op.dice_weight * dice_of(sums_of(memory, op, sample, label)) / (op.logits.channels - 1);
  }
  memory.at(op.loss, 0) += op.weight * loss;
}

void apply(Reference& memory, const SegmentationLossGradient& op) {
  const std::vector<double> counts = labelled_voxels(memory, op);
  memory.fill(op.gradient, [&](int sample, const Extent& at, int logit) {
    const int truth = label_at(memory, op, sample, at);
    if (truth == ignored_label) return 0.0;
    const std::vector<double> p = softmax_at(memory, op.logits, sample, at);
    double gradient = (p[logit] - (truth == logit ? 1 : 0)) / counts[sample];
    for (int label = 1; label < op.logits.channels; ++label) {
      gradient -= op.dice_weight *
                  dice_by_probability(sums_of(memory, op, sample, label), truth == label ? 1 : 0) *
                  p[label] * ((label == logit ? 1 : 0) - p[logit]) / (op.logits.channels - 1);
    }
    return op.weight * gradient;
  });
}

void apply(Reference& memory, const RegionLoss& op) {
  const int regions = op.logits.channels;
  memory.fill(op.sums, [](auto...) { return 0.0; });
  for_each_element(op.logits, [&](int sample, const Extent& at, int region) {
    const int label = label_at(memory, op, sample, at);
    if (label == ignored_label) return;
    const double logit = memory.at(op.logits, sample, at, region);
    const double truth = memory.at(op.members, label * regions + region);
    sums_of(memory, op, sample, region)[0] += sigmoid_of(logit) * truth;
    sums_of(memory, op, sample, region)[1] += sigmoid_of(logit) + truth;
    sums_of(memory, op, sample, regions)[0] -= std::log(sigmoid_of(truth > 0 ? logit : -logit));
    sums_of(memory, op, sample, regions)[1] += 1;
  });
  for (int sample = 0; sample < op.logits.batch; ++sample) {
    const double* last = sums_of(memory, op, sample, regions);
    double loss = last[1] > 0 ? last[0] / last[1] : 0;
    for (int region = 0; region < regions; ++region)
      loss -= dice_of(sums_of(memory, op, sample, region)) / regions;
    memory.at(op.loss, 0) += op.weight * loss;
  }
}

void apply(Reference& memory, const RegionLossGradient& op) {
  const int regions = op.logits.channels;
  const std::vector<double> counts = labelled_voxels(memory, op);
  memory.fill(op.gradient, [&](int sample, const Extent& at, int region) {
    const int label = label_at(memory, op, sample, at);
    if (label == ignored_label) return 0.0;
    const double p = sigmoid_of(memory.at(op.logits, sample, at, region));
    const double truth = memory.at(op.members, label * regions + region);
    return op.weight / regions *
           ((p - truth) / counts[sample] -
            dice_by_probability(sums_of(memory, op, sample, region), truth) * p * (1 - p));
  });
}

}  // namespace voxtrain::testing
