#pragma once

#include <string>

#include "voxtrain/graph/graph.hpp"
#include "voxtrain/graph/parameters.hpp"

namespace voxtrain {

/// What networks are written with. Each call declares a layer's parameters, appends its forward
/// operations to `ops` and returns its output.
class Layers {
 public:
  Layers(Graph& graph, Parameters& parameters, Ops& ops)
      : graph_(graph), parameters_(parameters), ops_(ops) {}

  /// An odd kernel, padded so that only the stride shrinks the extent. The channels of `skip`, if
  /// given, follow the input's.
  Tensor convolve(const std::string& name, const Tensor& input, int channels, const Extent& kernel,
                  const Extent& stride = {1, 1, 1}, const Tensor& skip = {});
  /// A transposed convolution whose kernel equals its stride.
  Tensor upsample(const std::string& name, const Tensor& input, int channels, const Extent& stride);
  Tensor add_bias(const std::string& name, const Tensor& values);
  Tensor norm(const std::string& name, const Tensor& input, int groups);
  /// `residual`, if given, is added before the activation.
  Tensor norm_act(const std::string& name, const Tensor& input, int groups,
                  const Tensor& residual = {});
  Tensor pool(const Tensor& volume);
  /// Adds to `total` the loss that `form` describes, whose `sums` and `thresholds` are made here.
  void add_loss(Regions form, const Tensor& total);
  void add_answer_loss(Answers form, const Tensor& total);

 private:
  Tensor filter(const std::string& name, int outputs, const Extent& kernel, int inputs);
  Tensor per_channel(const std::string& name, int channels, float initial);

  Graph& graph_;
  Parameters& parameters_;
  Ops& ops_;
};

/// `forward`, with a `HeadLoss` in the place of each loss whose logits come from a `Head`.
Ops with_heads_in_losses(Ops forward);

}  // namespace voxtrain
