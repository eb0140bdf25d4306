#pragma once

#include <span>
#include <string>
#include <vector>

#include "voxtrain/graph/graph.hpp"

namespace voxtrain {

struct Parameter {
  std::string name;
  Tensor values;
  bool is_filter = false;  ///< otherwise one value a channel
  float initial_mean = 0;
  float initial_deviation = 0;

  /// Its place in the flat arrays of values, gradients and optimiser state.
  [[nodiscard]] std::int64_t first() const {
    return static_cast<std::int64_t>(values.offset / sizeof(float));
  }
};

/// A network's parameters as one flat fp32 array, in the order forward uses them. Backward
/// finishes their gradients from the end, so a bucket is a slice.
class Parameters {
 public:
  explicit Parameters(Graph& graph) : flat_(graph.array(DType::f32, 0, Lifetime::persistent)) {}

  /// `parameter.values` gives the shape; the result is its place.
  Tensor add(Graph& graph, Parameter parameter);

  [[nodiscard]] const Tensor& flat() const { return flat_; }
  [[nodiscard]] const std::vector<Parameter>& list() const { return list_; }

  /// Each depends only on the seed and the parameter's name.
  static void initialise(const Parameter& parameter, std::uint64_t seed, std::span<float> flat);
  [[nodiscard]] std::vector<float> initial_values(std::uint64_t seed) const;

 private:
  Tensor flat_;
  std::vector<Parameter> list_;
};

}  // namespace voxtrain
