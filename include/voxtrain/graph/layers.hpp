#pragma once

#include <span>
#include <string>

#include "voxtrain/graph/graph.hpp"
#include "voxtrain/graph/nodes.hpp"
#include "voxtrain/graph/parameters.hpp"

namespace voxtrain {

/// Turns nodes and losses into operations. Each call declares a layer's parameters, appends its
/// forward operations to `ops` and returns its output. It throws if the shapes do not suit it.
class Layers {
 public:
  Layers(Graph& graph, Parameters& parameters, Ops& ops)
      : graph_(graph), parameters_(parameters), ops_(ops) {}

  /// Dropout does nothing until it has the samples' `SampleGeometry`.
  void drop_by(const Tensor& geometries) { geometries_ = geometries; }

  Tensor add(const Node& node, std::span<const Tensor> inputs);
  /// For a node that `has_filter`. The channels of `skip`, if given, follow the input's.
  Tensor convolve(const Node& node, const Tensor& input, const Tensor& skip = {},
                  Parameter::Role role = Parameter::Role::hidden_filter);
  /// For a node that `is_norm`, with a leaky ReLU after it, and `residual` added before that.
  Tensor normalise(const Node& node, Tensor input, float negative_slope = 1,
                   const Tensor& residual = {});
  /// In place.
  Tensor add_bias(const std::string& name, const Tensor& values);
  /// See `Marginalise`.
  Tensor marginalise(const Tensor& logits, const Tensor& emphasis);

  /// Adds to `total` the loss that `form` describes, whose `sums` and `thresholds` are made here.
  void add_loss(Regions form, const Tensor& total);
  void add_answer_loss(Answers form, const Tensor& total);

 private:
  Tensor activate(const Node& node, const Tensor& input, Activation::Kind kind);
  Tensor combine(Tensor first, Tensor second, Combine::Kind kind);
  Tensor broadcast(Tensor value, const Tensor& partner);
  Tensor join(const Tensor& first, const Tensor& second);
  Tensor regrid(const Node& node, const Tensor& input);
  Tensor drop(const Node& node, const Tensor& input);
  /// Nothing if it has no name.
  Tensor per_channel(const std::string& name, int channels, float initial,
                     Parameter::Role role = Parameter::Role::per_channel);
  Tensor activation(const Tensor& input, const Extent& extent, int channels);

  Graph& graph_;
  Parameters& parameters_;
  Ops& ops_;
  Tensor geometries_;
};

/// Adds the nodes that the first `outputs` outputs need, and joins those that one operation can do.
/// Returns each node's value, which does not exist for the others or for a joined concatenation.
/// An error names its node.
std::vector<Tensor> add_network(Layers& layers, const Network& network, const Tensor& image,
                                std::size_t outputs);

/// `forward`, with a `HeadLoss` in the place of each loss whose logits come from a `Head`.
Ops with_heads_in_losses(Ops forward);

}  // namespace voxtrain
