// One table of operator cases, for every device.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "reference.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/graph/backward.hpp"
#include "voxtrain/graph/device.hpp"
#include "voxtrain/graph/layers.hpp"

namespace voxtrain::testing {

/// A small graph, and the values that it starts from.
struct Trial {
  explicit Trial(ActivationFormat activation_format) : format(activation_format), graph(format) {}

  /// Fills `tensor` with normal values that its type and bf16 both hold exactly.
  Tensor noise(const Tensor& tensor, double mean = 0, double deviation = 1);
  Tensor constant(int count, double value);
  Tensor labels(int batch, const Extent& extent, int classes);
  /// An activation whose gradient is checked.
  Tensor variable(int batch, const Extent& extent, int channels, double mean = 0,
                  double deviation = 1);

  /// Its parameters are named after it, but for a bias.
  Tensor add(Node node, const std::vector<Tensor>& inputs);
  /// Padded so that only the stride changes the extent.
  Tensor convolve(const std::string& name, const Tensor& input, int channels, const Extent& kernel,
                  const Extent& stride = {1, 1, 1}, const Tensor& skip = {});
  Tensor upsample(const std::string& name, const Tensor& input, int channels, const Extent& stride);
  Tensor normalise(const std::string& name, const Tensor& input, int groups,
                   float negative_slope = 0.01F, const Tensor& residual = {});

  template <class Record>
  Tensor records(const std::vector<Record>& list) {
    const Tensor tensor = graph.records<Record>(static_cast<int>(list.size()));
    const auto bytes = std::as_bytes(std::span(list));
    start.records[tensor.buffer].assign(bytes.begin(), bytes.end());
    return tensor;
  }

  /// Gives the parameters values, and makes the backward operations for the sum of `outputs`, each
  /// element weighted at random, and of any loss.
  void differentiate(const std::vector<Tensor>& outputs);

  ActivationFormat format;
  Graph graph;
  Parameters parameters{graph};
  Ops forward;
  Layers layers{graph, parameters, forward};
  Ops backward;
  Reference start;
  Random random{1};

  std::vector<Tensor> variables;
  std::vector<Tensor> objectives;
  std::optional<Tensor> loss;
  Gradients gradients;
};

struct OperatorCase {
  std::string name;
  std::function<void(Trial&)> build;
};

const std::vector<OperatorCase>& operator_table();
/// Its cases of the nodes that the presets do without.
void add_nodes(std::vector<OperatorCase>& table);

/// Runs `trial` on the device, with guards around each buffer, and compares every buffer with the
/// reference's. Returns the worst error as a fraction of the tolerance; throws if that is over 1.
double check_on_device(Trial& trial, Device& device, int ranks = 1);

/// Compares the reference's gradients with its central differences; throws if they differ.
void check_gradients(Trial& trial);

}  // namespace voxtrain::testing
