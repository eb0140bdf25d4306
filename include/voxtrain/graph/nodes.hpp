// A network as data: a list of nodes, each of which reads earlier ones.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "voxtrain/graph/ops.hpp"

namespace voxtrain {

struct Node {
  enum class Kind : std::uint8_t {
    image,
    conv,
    conv_transpose,
    linear,
    instance_norm,
    group_norm,
    batch_norm,
    scale,
    layer_norm,
    relu,
    leaky_relu,
    prelu,
    gelu,
    gelu_tanh,
    silu,
    sigmoid,
    add,
    multiply,
    concat,
    pad,
    max_pool,
    mean_pool,
    global_max_pool,
    global_mean_pool,
    upsample,
    dropout,
  };
  /// For `channels`: as many as the task has outputs.
  static constexpr int outputs = 0;

  Kind kind = Kind::image;
  std::string name;
  std::vector<int> inputs;  ///< by their places in the list
  int channels = outputs;
  Extent kernel{1, 1, 1};
  Extent stride{1, 1, 1};  ///< or an upsampling's scale
  Extent padding{};        ///< on both sides, but only before the input in a `pad`
  Extent after{};          ///< in a `pad` or a transposed convolution, what is added at the far end
  Extent dilation{1, 1, 1};
  int groups = 1;
  /// The names of its parameters, if it has them. Nodes that name the same one share it.
  std::string weight;
  std::string bias;
  float epsilon = 1e-5F;
  float slope = 0.01F;
  float rate = 0;
  Dropout::Unit unit = Dropout::Unit::value;
  Regridding::Rule rule = Regridding::Rule::shift;
  bool rounds_up = false;     ///< a pool's last window may overhang
  bool shares_slope = false;  ///< among a PReLU's channels

  [[nodiscard]] bool has_filter() const { return kind >= Kind::conv && kind <= Kind::linear; }
  [[nodiscard]] bool is_norm() const {
    return kind >= Kind::instance_norm && kind <= Kind::layer_norm;
  }
  [[nodiscard]] std::string mean() const { return name + ".running_mean"; }
  [[nodiscard]] std::string variance() const { return name + ".running_var"; }
  bool operator==(const Node&) const = default;
};

constexpr int most_nodes = 2000;

struct Network {
  std::string name;
  int dimensions = 3;  ///< With 2, its nodes leave the first axis alone.
  std::vector<Node> nodes{{.name = "image"}};
  std::vector<int> outputs;  ///< finest first; only training reads the others
  std::optional<int> input_channels;
  std::optional<Extent> patch;  ///< if it takes no other

  /// What an input's sides must be multiples of, for all of its grids to line up.
  [[nodiscard]] Extent size_multiple() const;
  /// For each output, the filter whose bias reaches it unchanged; the image, if there is none.
  [[nodiscard]] std::vector<int> heads() const;
  /// With each node's first axis moved to `axis`, or `back` from there.
  [[nodiscard]] Network turned(int axis, bool back = false) const;
  bool operator==(const Network&) const = default;
};

/// Moves the first side to `axis`, or `back` from there, and keeps the order of the other two.
Extent turned(Extent sides, int axis, bool back = false);

}  // namespace voxtrain
