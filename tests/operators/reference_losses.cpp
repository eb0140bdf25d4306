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

double weight_in(Reference& memory, const Tensor& emphasis, std::int64_t sample, int outputs,
                 int output) {
  return emphasis.exists() ? memory.at(emphasis, sample * outputs + output) : 1;
}

double emphasis_of(Reference& memory, const auto& op, int sample, int output) {
  return weight_in(memory, op.emphasis, sample, op.logits.channels, output);
}

double* sums_of(Reference& memory, const Segmentation& op, int sample, int entry) {
  return &memory.at(op.sums, op.sums.elements() / op.logits.batch * sample + 2 * entry);
}

double dice_of(const double* sums) { return (2 * sums[0] + 1e-5) / (sums[1] + 1e-5); }

double volume_of(const Segmentation& op, double probability, double truth) {
  const double beta = op.objective.miss_weight;
  return 2 * (probability * truth + (1 - beta) * probability * (1 - truth) +
              beta * (1 - probability) * truth);
}

/// The share of each of a sample's labels in its mean overlap, and in its mean of strays.
struct LabelShares {
  LabelShares(Reference& memory, const Tensor& emphasis, const Objective& objective,
              const double* sums, std::int64_t sample, int first, int outputs)
      : of_overlap(outputs), of_stray(outputs) {
    double counted = 0;
    double all = 0;
    int drawn = 0;
    for (int entry = first; entry < outputs; ++entry) {
      const double weight = weight_in(memory, emphasis, sample, outputs, entry);
      (objective.lift == 0 || sums[2 * entry] > 0 ? of_overlap : of_stray)[entry] = weight;
      counted += of_overlap[entry];
      all += weight;
      drawn += weight > 0 ? 1 : 0;
    }
    half = objective.stray_share * sums[2 * outputs + 1] / (first == 0 ? std::max(drawn, 1) : 1);
    for (double& share : of_overlap) share = share > 0 ? share / counted : 0;
    for (double& share : of_stray) share = share > 0 && half > 0 ? share / all : 0;
  }

  std::vector<double> of_overlap;
  std::vector<double> of_stray;
  double half;  ///< the volume at which a label that the sample lacks costs a half
};

double overlap_by_probability(Reference& memory, const Segmentation& op, int sample, int first,
                              int entry, double truth) {
  const double* sums = sums_of(memory, op, sample, entry);
  const LabelShares shares(memory, op.emphasis, op.objective, sums_of(memory, op, sample, 0),
                           sample, first, op.logits.channels);
  if (shares.of_stray[entry] > 0)
    return -volume_of(op, 1, 0) * shares.half / std::pow(sums[1] + shares.half, 2) *
           shares.of_stray[entry];
  const double lift = op.objective.lift;
  const double by_dice = lift > 0 ? lift / (1 + lift * dice_of(sums)) / std::log(1 + lift) : 1;
  return shares.of_overlap[entry] * by_dice *
         (2 * truth - 2 * (1 - op.objective.miss_weight) * dice_of(sums)) / (sums[1] + 1e-5);
}

/// What a voxel adds whose truth has the probability `right`, and that by the cross-entropy.
std::pair<double, double> term_and_slope(Reference& memory, const Segmentation& op, int sample,
                                         double right) {
  const double error = -std::log(right);
  if (op.objective.is_focal)
    return {std::pow(1 - right, 2) * error,
            std::pow(1 - right, 2) + 2 * (1 - right) * right * error};
  if (!op.thresholds.exists()) return {error, 1};
  const double threshold = memory.at(op.thresholds, sample);
  const double slope = error >= threshold ? 1 / op.objective.hardest_share : 0;
  return {threshold + slope * (error - threshold), slope};
}

double sigmoid_of(double logit) { return 1 / (1 + std::exp(-logit)); }

/// An answer's error, and that by its logit.
std::pair<double, double> error_and_slope(AnswerError kind, double logit, double truth) {
  const double miss = logit - truth;
  if (kind == AnswerError::huber)
    return std::abs(miss) < 0.25 ? std::pair(2 * miss * miss, 4 * miss)
                                 : std::pair(std::abs(miss) - 0.125, std::copysign(1.0, miss));
  const double sign = truth > 0 ? 1 : -1;
  const double right = sigmoid_of(sign * logit);
  const double wrong = sigmoid_of(-sign * logit);
  if (kind == AnswerError::cross_entropy) return {-std::log(right), -sign * wrong};
  return {-wrong * wrong * std::log(right),
          sign * wrong * wrong * (2 * right * std::log(right) - wrong)};
}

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
  for_each_element(op.logits, [&](int sample, const Extent& at, int label) {
    if (label_at(memory, op, sample, at) == ignored_label) return;
    const double probability = softmax_at(memory, op.logits, sample, at)[label];
    const double truth = label_at(memory, op, sample, at) == label ? 1 : 0;
    sums_of(memory, op, sample, label)[0] += probability * truth;
    sums_of(memory, op, sample, label)[1] += volume_of(op, probability, truth);
    if (truth == 0) return;
    double* last = sums_of(memory, op, sample, op.logits.channels);
    last[0] += emphasis_of(memory, op, sample, label) *
               term_and_slope(memory, op, sample, probability).first;
    last[1] += 1;
  });
}

void apply(Reference& memory, const AddLoss& op) {
  const double lift = op.objective.lift;
  for (std::int64_t sample = 0; sample < op.samples; ++sample) {
    const double* sums = &memory.at(op.sums, 2 * sample * (op.outputs + 1));
    const LabelShares shares(memory, op.emphasis, op.objective, sums, sample, op.first_counted,
                             op.outputs);
    const double* last = &sums[2 * op.outputs];
    double loss = last[1] > 0 ? last[0] / last[1] : 0;
    for (int entry = op.first_counted; entry < op.outputs; ++entry) {
      const double dice = dice_of(&sums[2 * entry]);
      const double volume = sums[2 * entry + 1];
      loss -= op.dice_weight * shares.of_overlap[entry] *
              (lift > 0 ? std::log(1 + lift * dice) / std::log(1 + lift) : dice);
      if (shares.of_stray[entry] > 0)
        loss += op.dice_weight * shares.of_stray[entry] * volume / (volume + shares.half);
    }
    memory.at(op.loss, 0) += op.weight * loss;
  }
}

void apply(Reference& memory, const SegmentationLossGradient& op) {
  memory.fill(op.gradient, [&](int sample, const Extent& at, int logit) {
    const int truth = label_at(memory, op, sample, at);
    if (truth == ignored_label) return 0.0;
    const std::vector<double> p = softmax_at(memory, op.logits, sample, at);
    double gradient = emphasis_of(memory, op, sample, truth) *
                      term_and_slope(memory, op, sample, p[truth]).second *
                      (p[logit] - (truth == logit ? 1 : 0)) /
                      sums_of(memory, op, sample, op.logits.channels)[1];
    for (int label = 1; label < op.logits.channels; ++label) {
      gradient -= op.dice_weight *
                  overlap_by_probability(memory, op, sample, 1, label, truth == label ? 1 : 0) *
                  p[label] * ((label == logit ? 1 : 0) - p[logit]);
    }
    return op.weight * gradient;
  });
}

void apply(Reference& memory, const RegionLoss& op) {
  const int regions = op.logits.channels;
  memory.fill(op.sums, [](auto...) { return 0.0; });
  for_each_element(op.logits, [&](int sample, const Extent& at, int region) {
    const int label = label_at(memory, op, sample, at);
    const double emphasis = emphasis_of(memory, op, sample, region);
    if (label == ignored_label || emphasis == 0) return;
    const double logit = memory.at(op.logits, sample, at, region);
    const double truth = memory.at(op.members, label * regions + region);
    sums_of(memory, op, sample, region)[0] += sigmoid_of(logit) * truth;
    sums_of(memory, op, sample, region)[1] += volume_of(op, sigmoid_of(logit), truth);
    sums_of(memory, op, sample, regions)[0] +=
        emphasis * term_and_slope(memory, op, sample, sigmoid_of(truth > 0 ? logit : -logit)).first;
    sums_of(memory, op, sample, regions)[1] += 1;
  });
}

void apply(Reference& memory, const RegionLossGradient& op) {
  const int regions = op.logits.channels;
  memory.fill(op.gradient, [&](int sample, const Extent& at, int region) {
    const int label = label_at(memory, op, sample, at);
    const double emphasis = emphasis_of(memory, op, sample, region);
    if (label == ignored_label || emphasis == 0) return 0.0;
    const double p = sigmoid_of(memory.at(op.logits, sample, at, region));
    const double truth = memory.at(op.members, label * regions + region);
    const double slope = term_and_slope(memory, op, sample, truth > 0 ? p : 1 - p).second;
    return op.weight * (emphasis * slope * (p - truth) / sums_of(memory, op, sample, regions)[1] -
                        overlap_by_probability(memory, op, sample, 0, region, truth) * p * (1 - p));
  });
}

void apply(Reference& memory, const AnswerLoss& op) {
  memory.fill(op.sums, [](auto...) { return 0.0; });
  for_each_element(op.logits, [&](int sample, const Extent& at, int channel) {
    const double truth = memory.at(op.labels, sample, at, channel);
    if (std::isnan(truth)) return;
    memory.at(op.sums, 2 * sample) +=
        emphasis_of(memory, op, sample, channel) *
        error_and_slope(op.error, memory.at(op.logits, sample, at, channel), truth).first;
    memory.at(op.sums, 2 * sample + 1) += 1;
  });
}

void apply(Reference& memory, const AnswerLossGradient& op) {
  memory.fill(op.gradient, [&](int sample, const Extent& at, int channel) {
    const double truth = memory.at(op.labels, sample, at, channel);
    if (std::isnan(truth)) return 0.0;
    return op.weight * emphasis_of(memory, op, sample, channel) *
           error_and_slope(op.error, memory.at(op.logits, sample, at, channel), truth).second /
           memory.at(op.sums, 2 * sample + 1);
  });
}

void apply(Reference& memory, const PollErrors& op) {
  memory.fill(op.errors, [&](int sample, const Extent& entry, int /*channel*/) {
    Extent at =
        position_of(polled_voxel(entry[1], op.polled(), voxels(op.place.whole)), op.place.whole);
    for (int axis = 0; axis < 3; ++axis) at[axis] -= op.place.start[axis];
    if (!contains(op.logits.extent, at)) return 0.0;
    const int label = label_at(memory, op, sample, at);
    if (label == ignored_label) return -1.0;
    if (!op.members.exists()) return -std::log(softmax_at(memory, op.logits, sample, at)[label]);
    if (emphasis_of(memory, op, sample, entry[2]) == 0) return -1.0;
    const double logit = memory.at(op.logits, sample, at, entry[2]);
    const bool is_true = memory.at(op.members, label * op.logits.channels + entry[2]) > 0;
    return -std::log(sigmoid_of(is_true ? logit : -logit));
  });
}

void apply(Reference& memory, const FindThresholds& op) {
  for (int sample = 0; sample < op.errors.batch; ++sample) {
    const double* first = &memory.at(op.errors, sample, {}, 0);
    std::vector errors(first, first + op.errors.voxels());
    std::erase(errors, -1);
    std::ranges::sort(errors, std::greater{});
    const auto hardest =
        static_cast<std::size_t>(std::ceil(op.share * static_cast<double>(errors.size())));
    int exponent = 0;
    const double fraction = std::frexp(errors.empty() ? 0 : errors[hardest - 1], &exponent);
    memory.at(op.thresholds, sample) = std::ldexp(std::floor(fraction * 256), exponent - 8);
  }
}

}  // namespace voxtrain::testing
