// Operations whose output at a voxel follows from their inputs at that voxel. Each has a rule in
// voxel_rules.hpp, which is all that a device needs to run it.
#pragma once

#include <array>
#include <string_view>
#include <variant>

#include "voxtrain/graph/tensor.hpp"

namespace voxtrain {

struct Voxelwise {
  Tensor input;
  Tensor output;  ///< may be `other`, where that has its shape
  Tensor other;   ///< a second input: for a gradient, the one that comes back
  Tensor table;   ///< what it needs that has no voxels

  [[nodiscard]] auto reads() const { return std::array{input, other, table}; }
  [[nodiscard]] auto writes() const { return std::array{output}; }
};

/// A PReLU's `table` has its slopes: one for each channel, or one for them all.
struct Activation : Voxelwise {
  enum class Kind : std::uint8_t { leaky_relu, prelu, gelu, gelu_tanh, silu, sigmoid };
  Kind kind = Kind::leaky_relu;
  float negative_slope = 0;
};

struct Activate : Activation {
  static constexpr std::string_view name = "activation";
};

struct ActivateGradient : Activation {
  static constexpr std::string_view name = "activation gradient";
};

struct Combine : Voxelwise {
  static constexpr std::string_view name = "combine";
  /// The last multiplies only where `input` is negative, and gives zero elsewhere.
  enum class Kind : std::uint8_t { sum, product, negative_product };
  Kind kind = Kind::sum;
};

/// The channels of `input`, and then those of `other`.
struct JoinChannels : Voxelwise {
  static constexpr std::string_view name = "concatenate";
};

/// As many as the output has, from `first` on.
struct TakeChannels : Voxelwise {
  static constexpr std::string_view name = "take channels";
  int first = 0;
};

/// Copies one channel to many, or sums many into one. Each is the other's gradient.
struct Broadcast : Voxelwise {
  static constexpr std::string_view name = "broadcast";
};

/// To a mean of 0 and a variance of 1 over each voxel's channels.
struct LayerNorm : Voxelwise {
  static constexpr std::string_view name = "layer norm";
  float epsilon = 1e-5F;
};

struct LayerNormGradient : Voxelwise {
  static constexpr std::string_view name = "layer norm gradient";
  float epsilon = 1e-5F;
};

/// It is its own gradient. `table` has each sample's `SampleGeometry`, whose key chooses what is
/// dropped.
struct Dropout : Voxelwise {
  static constexpr std::string_view name = "dropout";
  enum class Unit : std::uint8_t { value, channel, sample };
  float rate = 0;
  Unit unit = Unit::value;
  std::uint64_t layer = 0;  ///< tells it from the network's other dropouts
  Place place;
};

/// Gives the background the probability of the classes that a sample's mask was not drawn for, as
/// in the marginal loss of Shi et al. (2021). `table` is the loss's `emphasis`.
struct Marginalise : Voxelwise {
  static constexpr std::string_view name = "marginalise";
  /// Below the background's logit. Those classes are left a probability that no sum can notice.
  static constexpr float depth = 60;
};

struct MarginaliseGradient : Voxelwise {
  static constexpr std::string_view name = "marginalise gradient";
};

using VoxelwiseOp =
    std::variant<Activate, ActivateGradient, Combine, JoinChannels, TakeChannels, Broadcast,
                 LayerNorm, LayerNormGradient, Dropout, Marginalise, MarginaliseGradient>;

}  // namespace voxtrain
