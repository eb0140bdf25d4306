#include "voxtrain/graph/parameters.hpp"

#include <algorithm>
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/random.hpp"

namespace voxtrain {

Tensor Parameters::add(Graph& graph, Parameter parameter) {
  constexpr int floats_in_a_cache_line = 16;
  const Tensor& form = parameter.values;
  if (const auto known = std::ranges::find(list_, parameter.name, &Parameter::name);
      known != list_.end()) {
    require(known->values.batch == form.batch && known->values.extent == form.extent &&
                known->values.channels == form.channels &&
                known->is_filter() == parameter.is_filter(),
            "it shares ", parameter.name, " with a node in which that has another shape");
    return known->values;
  }
  parameter.values.buffer = flat_.buffer;
  parameter.values.offset = flat_.bytes();
  graph.grow(flat_, round_up(form.elements(), floats_in_a_cache_line));
  return list_.emplace_back(std::move(parameter)).values;
}

void Parameters::initialise(const Parameter& parameter, std::uint64_t seed, std::span<float> flat) {
  Random random = Random(seed).fork(parameter.name);
  for (float& value : flat.subspan(parameter.first(), parameter.values.elements()))
    value = parameter.initial_mean + parameter.initial_deviation * random.normal();
}

std::vector<float> Parameters::initial_values(std::uint64_t seed) const {
  std::vector<float> values(flat_.elements());
  for (const Parameter& parameter : list_) initialise(parameter, seed, values);
  return values;
}

}  // namespace voxtrain
