// Parameters by name, in PyTorch's axis order: the form that outlives any one graph's layout.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "voxtrain/graph/parameters.hpp"
#include "voxtrain/h5/file.hpp"

namespace voxtrain {

struct NamedTensor {
  h5::Dims dims;
  std::vector<float> values;
};

using Weights = std::map<std::string, NamedTensor>;

/// `flat` is laid out like `parameters`: their values, gradients or optimiser state.
Weights to_weights(const Parameters& parameters, const std::vector<float>& flat);

/// Copies into `flat` each tensor whose name and shape match. Returns the names left as they were.
std::vector<std::string> take_weights(const Weights& weights, const Parameters& parameters,
                                      std::vector<float>& flat);

void write_weights(h5::File& file, const std::string& group, const Weights& weights);
Weights read_weights(const h5::File& file, const std::string& group);

}  // namespace voxtrain
