#pragma once

#include <span>
#include <string>
#include <vector>

#include "voxtrain/graph/graph.hpp"

namespace voxtrain {

struct Parameter {
  enum class Role : std::uint8_t {
    hidden_filter,  ///< whose inputs, and whose outputs, are all of a kind
    other_filter,   ///< a first layer's, a head's or a grouped one
    per_channel,
    statistic,  ///< which no step changes
  };

  std::string name;
  Tensor values;
  Role role = Role::per_channel;
  float initial_mean = 0;
  float initial_deviation = 0;

  [[nodiscard]] bool is_filter() const { return role <= Role::other_filter; }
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

  /// `parameter.values` gives the shape; the result is its place. One of the same name is shared.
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
