// The arithmetic of ops/voxelwise.hpp, shared by every device. A rule takes a row, which counts the
// voxels of all samples, and returns a function that gives each channel of the output there.
#pragma once

#include "voxtrain/base/random.hpp"
#include "voxtrain/graph/layer_maths.hpp"
#include "voxtrain/graph/vector_maths.hpp"

namespace voxtrain::rules {

template <class T>
class Values {
 public:
  Values(const Memory& memory, const Tensor& tensor)
      : channels(tensor.channels), data_(memory.if_any<T>(tensor)), pitch_(tensor.pitch) {}

  VOXTRAIN_PORTABLE float operator()(std::int64_t row, int channel) const {
    return widen(data_[row * pitch_ + channel]);
  }

  int channels;

 private:
  const T* data_;
  int pitch_;
};

template <class T>
struct Operands {
  /// If so, it treats all values alike, and a device may run its channels on into the next rows.
  static constexpr bool is_flat = false;

  Operands(const Voxelwise& op, const Memory& memory)
      : input(memory, op.input), other(memory, op.other), voxels(op.input.voxels()) {}

  Values<T> input;
  Values<T> other;
  std::int64_t voxels;
};

struct ValueAndSlope {
  float value;
  float slope;
};

template <Activation::Kind kind>
VOXTRAIN_PORTABLE ValueAndSlope activation_at(float x, [[maybe_unused]] float negative_slope) {
  using Kind = Activation::Kind;
  if constexpr (kind == Kind::gelu) {
    const Gaussian normal = gaussian_at(x);
    return {x * normal.below, normal.below + x * normal.density};
  } else if constexpr (kind == Kind::gelu_tanh) {
    // (1 + tanh u) / 2 is the logistic of 2u.
    constexpr float linear = 1.5957691F;
    constexpr float cubic = 0.044715F * linear;
    const float gate = logistic(x * (linear + cubic * x * x));
    return {x * gate, gate + x * gate * (1 - gate) * (linear + 3 * cubic * x * x)};
  } else if constexpr (kind == Kind::silu) {
    const float gate = logistic(x);
    return {x * gate, gate + x * gate * (1 - gate)};
  } else if constexpr (kind == Kind::sigmoid) {
    const float gate = logistic(x);
    return {gate, gate * (1 - gate)};
  } else {
    return {activated(x, negative_slope), activation_slope(x, negative_slope)};
  }
}

template <class T, Activation::Kind kind, bool is_gradient>
struct Activating : Operands<T> {
  static constexpr bool is_flat = kind != Activation::Kind::prelu;

  VOXTRAIN_PORTABLE auto operator()(std::int64_t row) const {
    return [this, row](int channel) {
      const ValueAndSlope at = activation_at<kind>(
          this->input(row, channel), is_flat ? negative_slope : slopes[channel * slope_step]);
      return is_gradient ? at.slope * this->other(row, channel) : at.value;
    };
  }

  float negative_slope;
  const float* slopes;
  int slope_step;
};

template <class T, Combine::Kind kind>
struct Combining : Operands<T> {
  static constexpr bool is_flat = true;

  VOXTRAIN_PORTABLE auto operator()(std::int64_t row) const {
    return [this, row](int channel) {
      const float first = this->input(row, channel);
      const float second = this->other(row, channel);
      if (kind == Combine::Kind::sum) return first + second;
      return kind == Combine::Kind::product || first < 0 ? first * second : 0.0F;
    };
  }
};

template <class T>
struct Joining : Operands<T> {
  VOXTRAIN_PORTABLE auto operator()(std::int64_t row) const {
    return [this, row](int channel) {
      const int first = this->input.channels;
      return channel < first ? this->input(row, channel) : this->other(row, channel - first);
    };
  }
};

template <class T>
struct Taking : Operands<T> {
  VOXTRAIN_PORTABLE auto operator()(std::int64_t row) const {
    return [this, row](int channel) { return this->input(row, first + channel); };
  }

  int first;
};

template <class T>
struct Broadcasting : Operands<T> {
  VOXTRAIN_PORTABLE auto operator()(std::int64_t row) const {
    float sum = 0;
    for (int channel = 0; channel < this->input.channels; ++channel)
      sum += this->input(row, channel);
    return [sum](int /*channel*/) { return sum; };
  }
};

template <class T, bool is_gradient>
struct Standardising : Operands<T> {
  VOXTRAIN_PORTABLE auto operator()(std::int64_t row) const {
    const auto x = [this, row](int channel) { return this->input(row, channel); };
    const float mean = mean_of(x);
    const float inverse_deviation =
        1 / std::sqrt(mean_of([&](int i) { return (x(i) - mean) * (x(i) - mean); }) + epsilon);
    const auto normalised = [=](int channel) { return (x(channel) - mean) * inverse_deviation; };
    if constexpr (is_gradient) {
      const auto back = [this, row](int channel) { return this->other(row, channel); };
      const GroupMeans means{mean_of(back),
                             mean_of([&](int i) { return back(i) * normalised(i); })};
      return [=](int channel) {
        return norm_input_gradient(back(channel), normalised(channel), means.mean,
                                   means.correlation, inverse_deviation);
      };
    } else {
      return normalised;
    }
  }

  template <class Term>
  [[nodiscard]] VOXTRAIN_PORTABLE float mean_of(const Term& term) const {
    float sum = 0;
    for (int channel = 0; channel < this->input.channels; ++channel) sum += term(channel);
    return sum / static_cast<float>(this->input.channels);
  }

  float epsilon;
};

template <class T>
struct Dropping : Operands<T> {
  VOXTRAIN_PORTABLE auto operator()(std::int64_t row) const {
    const std::int64_t voxel =
        offset_of(place.in_whole(position_of(row % this->voxels, extent)), place.whole);
    const Random random = Random(samples[row / this->voxels].key)
                              .fork(layer)
                              .fork(unit == Dropout::Unit::value ? voxel : 0);
    return [this, row, random](int channel) {
      const bool drops = random.fork(unit == Dropout::Unit::sample ? 0 : channel).chance(rate);
      return drops ? 0.0F : this->input(row, channel) / (1 - rate);
    };
  }

  const SampleGeometry* samples;
  float rate;
  Dropout::Unit unit;
  std::uint64_t layer;
  Place place;
  Extent extent;
};

template <class T, bool is_gradient>
struct Marginalising : Operands<T> {
  VOXTRAIN_PORTABLE auto operator()(std::int64_t row) const {
    const int classes = this->input.channels;
    const float* own = emphasis + row / this->voxels * classes;
    const auto logit = [this, row](int label) { return this->input(row, label); };
    float largest = logit(0);
    for (int label = 1; label < classes; ++label)
      largest = own[label] == 0 && logit(label) > largest ? logit(label) : largest;
    float total = 0;
    for (int label = 0; label < classes; ++label)
      total += label == 0 || own[label] == 0 ? std::exp(logit(label) - largest) : 0;
    const float background = largest + std::log(total);
    [[maybe_unused]] const auto gradient = [this, row](int label) {
      return this->other(row, label);
    };
    return [=](int label) {
      const bool is_merged = label == 0 || own[label] == 0;
      if constexpr (is_gradient) {
        return is_merged ? gradient(0) * std::exp(logit(label) - background) : gradient(label);
      } else {
        return is_merged ? background - (label == 0 ? 0 : Marginalise::depth) : logit(label);
      }
    };
  }

  const float* emphasis;
};

// ---- Each of these calls `use` with its operation's rule.

template <class T, std::derived_from<Activation> Known>
void pass(const Known& op, const Memory& memory, const auto& use) {
  using enum Activation::Kind;
  const auto pass_if = [&]<Activation::Kind... kinds>() {
    ((op.kind == kinds ? use(Activating<T, kinds, std::is_same_v<Known, ActivateGradient>>{
                             {op, memory},
                             op.negative_slope,
                             memory.if_any<float>(op.table),
                             op.table.channels > 1 ? 1 : 0})
                       : void()),
     ...);
  };
  pass_if.template operator()<leaky_relu, prelu, gelu, gelu_tanh, silu, sigmoid>();
}

template <class T>
void pass(const Combine& op, const Memory& memory, const auto& use) {
  using enum Combine::Kind;
  if (op.kind == sum) return use(Combining<T, sum>{{op, memory}});
  if (op.kind == product) return use(Combining<T, product>{{op, memory}});
  use(Combining<T, negative_product>{{op, memory}});
}

template <class T>
void pass(const JoinChannels& op, const Memory& memory, const auto& use) {
  use(Joining<T>{{op, memory}});
}

template <class T>
void pass(const TakeChannels& op, const Memory& memory, const auto& use) {
  use(Taking<T>{{op, memory}, op.first});
}

template <class T>
void pass(const Broadcast& op, const Memory& memory, const auto& use) {
  use(Broadcasting<T>{{op, memory}});
}

template <class T>
void pass(const LayerNorm& op, const Memory& memory, const auto& use) {
  use(Standardising<T, false>{{op, memory}, op.epsilon});
}

template <class T>
void pass(const LayerNormGradient& op, const Memory& memory, const auto& use) {
  use(Standardising<T, true>{{op, memory}, op.epsilon});
}

template <class T>
void pass(const Dropout& op, const Memory& memory, const auto& use) {
  use(Dropping<T>{{op, memory},
                  memory.at<SampleGeometry>(op.table),
                  op.rate,
                  op.unit,
                  op.layer,
                  op.place,
                  op.input.extent});
}

template <class T>
void pass(const Marginalise& op, const Memory& memory, const auto& use) {
  use(Marginalising<T, false>{{op, memory}, memory.at<float>(op.table)});
}

template <class T>
void pass(const MarginaliseGradient& op, const Memory& memory, const auto& use) {
  use(Marginalising<T, true>{{op, memory}, memory.at<float>(op.table)});
}

/// Calls `fill(T{}, output, rule)`.
void with_rule(const VoxelwiseOp& op, const Memory& memory, const auto& fill) {
  std::visit(
      [&](const auto& known) {
        with_activation_type(known.output.type, [&]<class T>(T type) {
          pass<T>(known, memory, [&](const auto& rule) { fill(type, known.output, rule); });
        });
      },
      op);
}

}  // namespace voxtrain::rules
