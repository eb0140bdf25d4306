#include "voxtrain/graph/parameters.hpp"

#include "voxtrain/base/random.hpp"

namespace voxtrain {

Tensor Parameters::add(Graph& graph, Parameter parameter) {
  constexpr int floats_in_a_cache_line = 16;
  parameter.values.buffer = flat_.buffer;
  parameter.values.offset = flat_.bytes();
  graph.grow(flat_,
             static_cast<int>(round_up(parameter.values.elements(), floats_in_a_cache_line)));
  return list_.emplace_back(std::move(parameter)).values;
}

std::vector<float> Parameters::initial_values(std::uint64_t seed) const {
  std::vector<float> values(flat_.elements());
  for (const Parameter& parameter : list_) {
    Random random = Random(seed).fork(parameter.name);
    for (std::int64_t i = 0; i < parameter.values.elements(); ++i) {
      values[parameter.first() + i] =
          parameter.initial_mean + parameter.initial_deviation * random.normal();
    }
  }
  return values;
}

}  // namespace voxtrain
