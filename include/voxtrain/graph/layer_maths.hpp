// The arithmetic of the norm, the loss and the optimiser, shared by every device's kernels.
#pragma once

#include <cfloat>
#include <cmath>

#include "voxtrain/base/portable.hpp"
#include "voxtrain/graph/memory.hpp"
#include "voxtrain/graph/ops.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain {

// ---- Norm + activation

struct GroupMoments {
  float mean;
  float inverse_deviation;
};

/// Of a group's gradient, and of that times its normalised input.
struct GroupMeans {
  float mean;
  float correlation;
};

/// From the sums of (x - pivot) and its square. A pivot near the mean keeps them from cancelling.
VOXTRAIN_PORTABLE GroupMoments moments_from(double sum, double squares, double count, float pivot,
                                            float epsilon) {
  const double mean = sum / count;
  const double variance = squares / count - mean * mean;
  return {static_cast<float>(pivot + mean),
          static_cast<float>(1 / std::sqrt((variance < 0 ? 0 : variance) + epsilon))};
}

/// What a norm does to each channel, whichever of its tensors it has.
class NormConstants {
 public:
  NormConstants(const Norm& op, const Memory& memory)
      : moments_(memory.if_any<GroupMoments>(op.moments)),
        mean_(memory.if_any<float>(op.mean)),
        variance_(memory.if_any<float>(op.variance)),
        scale_(memory.if_any<float>(op.scale)),
        shift_(memory.if_any<float>(op.shift)),
        epsilon_(op.epsilon) {}

  /// `group` is the channel's, among those of all samples.
  [[nodiscard]] VOXTRAIN_PORTABLE GroupMoments moments(std::int64_t group, int channel) const {
    if (moments_ != nullptr) return moments_[group];
    if (mean_ == nullptr) return {0, 1};
    return {mean_[channel], 1 / std::sqrt(variance_[channel] + epsilon_)};
  }
  [[nodiscard]] VOXTRAIN_PORTABLE float scale(int channel) const {
    return scale_ != nullptr ? scale_[channel] : 1;
  }
  [[nodiscard]] VOXTRAIN_PORTABLE float shift(int channel) const {
    return shift_ != nullptr ? shift_[channel] : 0;
  }

 private:
  const GroupMoments* moments_;
  const float* mean_;
  const float* variance_;
  const float* scale_;
  const float* shift_;
  float epsilon_;
};

VOXTRAIN_PORTABLE float activation_slope(float value, float negative_slope) {
  return value > 0 ? 1.0F : negative_slope;
}

VOXTRAIN_PORTABLE float activated(float value, float negative_slope) {
  return value * activation_slope(value, negative_slope);
}

/// `gradient` is with respect to the normalised value; `mean` and `correlation` are the group's
/// means of it and of its product with that value.
VOXTRAIN_PORTABLE float norm_input_gradient(float gradient, float normalised, float mean,
                                            float correlation, float inverse_deviation) {
  return (gradient - mean - normalised * correlation) * inverse_deviation;
}

// ---- Loss

/// What each output weighs in a loss.
struct Emphasis {
  const float* weights = nullptr;  ///< [sample][output]; null if all weigh 1

  static Emphasis of(const auto& loss, const Memory& memory) {
    return {memory.if_any<float>(loss.emphasis)};
  }

  [[nodiscard]] VOXTRAIN_PORTABLE Emphasis of_sample(std::int64_t sample, int outputs) const {
    return {weights != nullptr ? weights + sample * outputs : nullptr};
  }
  VOXTRAIN_PORTABLE float operator[](int output) const {
    return weights != nullptr ? weights[output] : 1;
  }
  [[nodiscard]] float of_element(std::int64_t element, int outputs) const {
    return weights != nullptr ? weights[element % outputs] : 1;
  }
};

struct DiceSums {
  float overlap;
  float volume;
};

VOXTRAIN_PORTABLE float soft_dice(const DiceSums& sums) {
  return (2 * sums.overlap + Segmentation::smoothing) / (sums.volume + Segmentation::smoothing);
}

/// The derivative of the loss's Dice term by a voxel's probability of one class.
struct DiceSlope {
  float everywhere = 0;
  float where_true = 0;  ///< added where the voxel has that label
};

/// The part of a sample's loss that is its labels' overlaps. They share `weight`, by their
/// emphasis.
class DiceTerm {
 public:
  /// The labels are [first, end) of `sums`. They are regions if there is no background before them.
  VOXTRAIN_PORTABLE DiceTerm(const Objective& objective, const DiceSums* sums, int first, int end,
                             float weight, Emphasis emphasis)
      : objective_(objective), sums_(sums), emphasis_(emphasis), first_(first), end_(end) {
    float counted = 0;
    float all = 0;
    int drawn = 0;
    for (int label = first; label < end; ++label) {
      counted += counts(label) ? emphasis[label] : 0;
      all += emphasis[label];
      drawn += emphasis[label] > 0 ? 1 : 0;
    }
    share_ = weight / (counted > 0 ? counted : 1);
    const float voxels = sums[end].volume / static_cast<float>(first == 0 && drawn > 0 ? drawn : 1);
    stray_volume_ = objective.stray_share * voxels;
    stray_weight_ = stray_volume_ > 0 && drawn > 0 ? weight / all : 0;
  }

  [[nodiscard]] VOXTRAIN_PORTABLE float value() const {
    const float lift = objective_.lift;
    float sum = 0;
    float strays = 0;
    for (int label = first_; label < end_; ++label) {
      if (strays_in(label))
        strays += emphasis_[label] * sums_[label].volume / (sums_[label].volume + stray_volume_);
      const float dice = counts(label) ? soft_dice(sums_[label]) : 0;
      sum += emphasis_[label] * (lift > 0 ? std::log1p(lift * dice) / std::log1p(lift) : dice);
    }
    return stray_weight_ * strays - share_ * sum;
  }

  [[nodiscard]] VOXTRAIN_PORTABLE DiceSlope slope(int label) const {
    if (strays_in(label)) {
      const float total = sums_[label].volume + stray_volume_;
      return {.everywhere = objective_.volume(
                  emphasis_[label] * stray_weight_ * stray_volume_ / (total * total), 0)};
    }
    if (!counts(label)) return {};
    const float lift = objective_.lift;
    const float dice = soft_dice(sums_[label]);
    const float weight = lift > 0 ? share_ * lift / ((1 + lift * dice) * std::log1p(lift)) : share_;
    const float share = emphasis_[label] * weight / (sums_[label].volume + Segmentation::smoothing);
    return {.everywhere = objective_.volume(dice, 0) * share, .where_true = -2 * share};
  }

 private:
  [[nodiscard]] VOXTRAIN_PORTABLE bool counts(int label) const {
    return label >= first_ && (objective_.lift == 0 || sums_[label].overlap > 0);
  }

  [[nodiscard]] VOXTRAIN_PORTABLE bool strays_in(int label) const {
    return label >= first_ && stray_weight_ > 0 && !counts(label);
  }

  Objective objective_;
  const DiceSums* sums_;
  Emphasis emphasis_;
  int first_;
  int end_;
  float share_;
  float stray_volume_;
  float stray_weight_;
};

/// A sample's voxels that are not ignored. Each adds 2 to the volumes: once as predicted, and once
/// as true.
VOXTRAIN_PORTABLE float counted_voxels(const DiceSums* sums, int classes) {
  double volumes = 0;
  for (int label = 0; label < classes; ++label) volumes += sums[label].volume;
  return static_cast<float>(volumes / 2);
}

/// What each term of a sample's cross-entropy weighs.
VOXTRAIN_PORTABLE float per_term(const DiceSums* sums, int outputs) {
  const float terms = sums[outputs].volume;
  return 1 / (terms < 1 ? 1 : terms);
}

VOXTRAIN_PORTABLE float sample_loss(const AddLoss& op, const DiceSums* all, Emphasis emphasis,
                                    std::int64_t sample) {
  const DiceSums* sums = all + sample * (op.outputs + 1);
  return sums[op.outputs].overlap * per_term(sums, op.outputs) +
         DiceTerm(op.objective, sums, op.first_counted, op.outputs, op.dice_weight,
                  emphasis.of_sample(sample, op.outputs))
             .value();
}

/// `mean_slope` is the mean of the classes' slopes, weighted by their probabilities.
VOXTRAIN_PORTABLE float logit_gradient(float probability, bool is_true, float slope,
                                       float mean_slope, float per_voxel) {
  return probability * (slope - mean_slope) + (probability - (is_true ? 1.0F : 0.0F)) * per_voxel;
}

VOXTRAIN_PORTABLE float sigmoid(float logit) { return 1 / (1 + std::exp(-logit)); }

VOXTRAIN_PORTABLE float binary_cross_entropy(float logit, bool is_true) {
  const float wrong = is_true ? -logit : logit;
  return (wrong > 0 ? wrong : 0) + std::log(1 + std::exp(-std::abs(logit)));
}

VOXTRAIN_PORTABLE float region_term_slope(const Objective& objective, float threshold, float logit,
                                          bool is_true) {
  return objective.weighs_errors()
             ? objective.slope(binary_cross_entropy(logit, is_true), threshold)
             : 1;
}

VOXTRAIN_PORTABLE float region_logit_gradient(float logit, bool is_true, const DiceSlope& slope,
                                              float of_error) {
  const float probability = sigmoid(logit);
  return (probability - (is_true ? 1.0F : 0.0F)) * of_error +
         probability * sigmoid(-logit) * (slope.everywhere + (is_true ? slope.where_true : 0));
}

/// The full-resolution voxel whose label the logits at `voxel` are held to.
VOXTRAIN_PORTABLE std::int64_t label_voxel(std::int64_t voxel, const Extent& logits,
                                           const Extent& labels) {
  if (voxels(logits) == voxels(labels)) return voxel;
  Extent at = position_of(voxel, logits);
  for (int axis = 0; axis < 3; ++axis) at[axis] *= labels[axis] / logits[axis];
  return offset_of(at, labels);
}

/// Writes the errors of the polled voxel `index`: one for each region if there are `members`, or
/// else the softmax's. `logit_at` takes a voxel and an output.
template <class LogitAt>
VOXTRAIN_PORTABLE void write_errors(const PollErrors& op, std::int64_t index, int polled,
                                    const Label* labels, const std::uint8_t* members,
                                    Emphasis emphasis, const LogitAt& logit_at, float* errors) {
  const int outputs = op.logits.channels;
  const Extent& whole = op.place.whole;
  const Extent at =
      op.place.in_part(position_of(polled_voxel(index, polled, voxels(whole)), whole));
  const std::int64_t voxel = offset_of(at, op.logits.extent);
  const bool is_here = contains(op.logits.extent, at);
  const int label = is_here ? labels[label_voxel(voxel, op.logits.extent, op.labels.extent)] : 0;
  if (!is_here || label == ignored_label) {
    const int count = members != nullptr ? outputs : 1;
    for (int i = 0; i < count; ++i) errors[index * count + i] = is_here ? -1 : 0;
    return;
  }
  if (members != nullptr) {
    for (int i = 0; i < outputs; ++i)
      errors[index * outputs + i] =
          emphasis[i] > 0
              ? binary_cross_entropy(logit_at(voxel, i), members[label * outputs + i] != 0)
              : -1;
    return;
  }
  float largest = logit_at(voxel, 0);
  for (int i = 1; i < outputs; ++i)
    largest = logit_at(voxel, i) > largest ? logit_at(voxel, i) : largest;
  float total = 0;
  for (int i = 0; i < outputs; ++i) total += std::exp(logit_at(voxel, i) - largest);
  errors[index] = std::log(total) + (largest - logit_at(voxel, label));
}

// ---- Optimiser

VOXTRAIN_PORTABLE bool is_skipped(const StepReport& report) {
  return !(report.gradient_norm <= FLT_MAX);
}

/// The factors that one step's parameters have in common.
struct StepFactors {
  float learning_rate;
  float clip;
  float velocity_correction;
  float square_correction;
};

/// `report` is this step's.
VOXTRAIN_PORTABLE StepFactors step_factors(const Optimiser& optimiser, const StepReport& report,
                                           float learning_rate) {
  const float clip = optimiser.clip_norm / (report.gradient_norm + 1e-6F);
  return {.learning_rate = learning_rate,
          .clip = clip < 1 ? clip : 1,
          .velocity_correction = 1 / (1 - std::pow(optimiser.momentum, report.updates)),
          .square_correction = 1 / (1 - std::pow(optimiser.square_momentum, report.updates))};
}

VOXTRAIN_PORTABLE void nesterov_step(const Optimiser& optimiser, const StepFactors& step,
                                     float gradient, float& value, float& velocity) {
  gradient = gradient * step.clip + optimiser.weight_decay * value;
  velocity = optimiser.momentum * velocity + gradient;
  value -= step.learning_rate * (gradient + optimiser.momentum * velocity);
}

VOXTRAIN_PORTABLE void follow_gradient(const Optimiser& optimiser, const StepFactors& step,
                                       float gradient, float& velocity) {
  velocity += (1 - optimiser.momentum) * (gradient * step.clip - velocity);
}

VOXTRAIN_PORTABLE void adamw_step(const Optimiser& optimiser, const StepFactors& step,
                                  float gradient, float& value, float& velocity, float& square) {
  follow_gradient(optimiser, step, gradient, velocity);
  gradient *= step.clip;
  square += (1 - optimiser.square_momentum) * (gradient * gradient - square);
  const float direction = velocity * step.velocity_correction /
                          (std::sqrt(square * step.square_correction) + Optimiser::epsilon);
  value -= optimiser.adamw_rate * step.learning_rate * (direction + optimiser.weight_decay * value);
}

}  // namespace voxtrain
